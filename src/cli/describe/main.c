#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/describe/describe.h"

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "manual") == 0) {
    print_manual();
  } else if (argc == 2 && strcmp(argv[1], "completion") == 0) {
    print_completion();
  } else {
    fputs("usage: describe manual|completion\n", stderr);
    return 2;
  }
  return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
