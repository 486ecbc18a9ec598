#include "cli/text_query.h"

static Status run(Call *call) { return query_list_nearest(call, 1, "word\trank\tneighbor\tcosine"); }

const Command text_neighbors_command = {"text neighbors",
                                        {"VECTORS WORD...",
                                         "List the words nearest to each word, by cosine",
                                         "lode text neighbors vectors.h5 king --top 10",
                                         {TOP_OPTIONS, LOOKUP_OPTIONS, TABLE_OPTIONS, RUN_OPTIONS}},
                                        2,
                                        INT32_MAX,
                                        run,
                                        sizeof(QueryArguments)};
