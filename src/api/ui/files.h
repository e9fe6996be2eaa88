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
