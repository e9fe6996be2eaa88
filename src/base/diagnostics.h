/* Everything that is wrong with a file, gathered so that the user sees it all at once. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

/* A file's name and its UTF-8 text, both borrowed. */
struct source {
    const char *name;
    const char *text;
    size_t len;
};

/* A run of a source's bytes. Zeroed, it is nowhere in particular. */
struct span {
    const struct source *source;
    uint32_t start, end;
};

enum severity {
    SEVERITY_ERROR,
    SEVERITY_WARNING
};

/* Owns its strings, so it outlives the source. */
struct diagnostic {
    enum severity severity;
    char *message;
    char *file;          /* NULL when it has no place. */
    size_t line, column; /* From 1; columns count characters. */
    char *excerpt;       /* The offending line, or the part of it around the place. */
    char *marker;        /* Goes under the excerpt: "    ^^^^" */
};

/* Zeroed, it is empty. Past DIAGNOSTICS_MAX, more are counted but not kept. */
struct diagnostics {
    VEC_OF(struct diagnostic);
    size_t errors, warnings;
};

enum {
    DIAGNOSTICS_MAX = 100
};

/* Returns -1. A repeat of the same message at the same place is counted, but kept once. */
int diagnostics_error(struct diagnostics *all, struct span where, const char *format, ...) PRINTF(3, 4);
void diagnostics_warn(struct diagnostics *all, struct span where, const char *format, ...) PRINTF(3, 4);

/* "web.nomad:12:5: error: unknown block ...", the line and its marker, for each of that severity. */
void diagnostics_render(const struct diagnostics *all, enum severity severity, struct buf *out);
void diagnostics_clear(struct diagnostics *all);

/* Where a span starts. */
void span_position(struct span span, size_t *line, size_t *column);
