// Cuts the numeric columns of a table into quantiles.
#pragma once

#include "io/lines/basket_format.h"

// Collective. The items are "column=value". In a column that has only numbers, and more than `bins` distinct
// ones, they become "column=lowest..highest". Equal numbers share a bin, and words such as NA stay as they
// are.
Status bins_apply(Comm *comm, Arena *arena, const char *path, const BasketFormat *format, int bins,
                  Transactions *transactions);
