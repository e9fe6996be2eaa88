/* Go's literals, read and written. */
#pragma once

#include "lang/template/datum.h"

/* Each takes the literal with its quotes. */
bool literal_read_string(const char *text, size_t len, struct buf *out);
bool literal_read_character(const char *text, size_t len, uint32_t *out);

/* With a sign, a base's prefix and underscores. False also when it does not fit. */
bool literal_read_integer(const char *text, int64_t *out);
/* False for bad syntax. `*out` is NULL for an integer that only an unsigned one could hold. */
bool literal_read_number(struct arena *arena, const char *text, const struct datum **out);

bool literal_is_printable(uint32_t code);
/* As strconv.Quote does, between two `quote`s. */
void literal_write_string(const char *text, size_t len, char quote, bool only_ascii, struct buf *out);
/* As strconv.FormatFloat does for the verbs b, e, f, g and x. A negative precision takes the fewest digits
 * that read back the same. The number is finite. */
void literal_write_float(double number, char verb, int precision, struct buf *out);
