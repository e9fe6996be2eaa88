/* The files of ui/, which scripts/embed_ui.py turns into C. They are read-only data of the program, so they
 * take no memory until they are asked for. */
#pragma once

#include <stddef.h>

struct ui_file {
    const char *path; /* Below ui/. The row without one ends the table. */
    const char *content_type;
    const char *etag;
    const unsigned char *data;
    size_t len;
};

extern const struct ui_file ui_files[];
/* The data of them all, end to end. */
extern const unsigned char ui_bytes[];
extern const size_t ui_bytes_len;
/* A digest of them all. index.html asks for the others below /ui/assets/@EDITION/. */
extern const char ui_edition[];
