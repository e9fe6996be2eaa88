/* Asks the host, and gives what it answers the shapes that templates know. */
#pragma once

#include "lang/template/render.h"

enum shape_kind {
    SHAPE_TEXT,
    SHAPE_INT,
    SHAPE_BOOL,
    SHAPE_TIME,      /* From RFC 3339. */
    SHAPE_NANO_TIME, /* From a number. */
    SHAPE_STRINGS,
    SHAPE_SORTED_STRINGS,
    SHAPE_STRING_MAP,
    SHAPE_RECORD,
    SHAPE_RECORD_LIST,
    SHAPE_RECORD_MAP,
    SHAPE_AS_IT_IS,
};

/* One field of a record. A table of them ends with {0}. What the JSON lacks becomes the zero of its kind. */
struct shape {
    const char *name;
    enum shape_kind kind;
    const char *within; /* The member of the JSON object that holds it. NULL for the object itself. */
    const char *from;   /* Its name there, if that differs. */
    const struct shape *fields;
};

struct datum *shape_record(struct render *r, const struct shape *fields, const struct datum *json);
/* Replaces a field that the record has. */
void shape_set(struct datum *record, const char *name, const struct datum *value);
/* Sorts a list of records by two of their strings. `second` may be NULL. */
void shape_sort(struct datum *records, const char *first, const char *second);

/* The answer: its JSON, or a file's text. It is datum_nothing while it is awaited, which is noted in the
 * result, and datum_nil when there is no such thing. Callers must not change it. */
const struct datum *lookup_ask(struct render *r, struct template_query query);
/* Holds the rendering back until there is another answer. */
void lookup_await(struct render *r, const char *label);
/* "<kind>(<argument>)" */
const char *lookup_label(struct render *r, const char *kind, const char *argument);
/* Cuts the text at the first `mark`, and returns what followed; or NULL. */
char *lookup_cut(char *text, char mark);
/* Cuts "tag.name" apart, at its last dot. `*tag` may become NULL. NULL when the name is malformed. */
const char *lookup_service_name(struct render *r, char *text, const char **tag);

static inline size_t lookup_count(const struct datum *answer)
{
    return answer && answer->kind == DATUM_LIST ? answer->len : 0;
}
