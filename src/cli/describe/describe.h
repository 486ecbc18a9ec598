// What the build writes from the command table. The fixed rest of each is a file in this folder.
#pragma once

void print_manual(void);
void print_completion(void);
