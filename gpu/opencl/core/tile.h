// Rows are packed in tiles of this many, element by element, so that neighbouring threads read neighbours.
#pragma once

enum { TILE_ROWS = 32 };
