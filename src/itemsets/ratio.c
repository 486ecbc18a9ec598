#include "itemsets/ratio.h"

#include <ctype.h>
#include <stdlib.h>

bool ratio_parse(const char *text, int digits, Ratio *ratio) {
  Wide limit = 1;
  for (int i = 0; i < digits; i++) limit *= 10;
  *ratio = (Ratio){0, 1};
  bool has_point = false, has_digit = false;
  long exponent = 0;
  for (; isdigit((unsigned char)*text) || (*text == '.' && !has_point); text++) {
    if (*text == '.') {
      has_point = true;
      continue;
    }
    has_digit = true;
    exponent -= has_point;
    if ((ratio->above = ratio->above * 10 + (*text - '0')) > limit) return false;
  }
  if (tolower((unsigned char)*text) == 'e') {
    char *end = NULL;
    exponent += larger(-1000, smaller(1000, strtol(text + 1, &end, 10)));
    if (end == text + 1) return false;
    text = end;
  }
  if (*text == '%') {
    exponent -= 2;
    text++;
  }
  Wide *scaled = exponent > 0 ? &ratio->above : &ratio->below;
  for (long i = labs(exponent); i > 0; i--)
    if ((*scaled *= 10) > limit) return false;
  return has_digit && !*text;
}
