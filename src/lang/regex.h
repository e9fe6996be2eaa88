/* Regular expressions in Go's syntax, over UTF-8, with a bound on the work of each match.
 * What Go lacks (look-around, back-references) is refused, so a pattern means here what it does in Nomad. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct regex;

/* NULL, with ERROR_INVALID, for a bad pattern. */
struct regex *regex_compile(const char *pattern, struct error *err);
void regex_free(struct regex *regex);
DEFINE_CLEANUP(free_regex, struct regex, regex_free)

/* Searches from byte `from`. Returns 1 for a match, 0 for none, and -1 when the work limit was reached.
 * The regex holds the latest match, so one regex serves one thread. */
int regex_find(struct regex *regex, const char *text, size_t len, size_t from, struct error *err);
/* The same, over all of a string. */
int regex_matches(struct regex *regex, const char *text, struct error *err);

/* Walks the matches that do not overlap, as Go's FindAll does. Start with a zeroed cursor. */
struct regex_cursor {
    size_t at;
    bool after_match; /* A match ended at `at`. */
};
int regex_next(struct regex *regex, const char *text, size_t len, struct regex_cursor *cursor,
               struct error *err);

/* The bytes of a group in the latest match. False when it took no part. Groups count from 1; 0 is the whole
 * match. */
bool regex_group(const struct regex *regex, size_t group, size_t *start, size_t *end);

/* Appends the text with every match replaced. In `replacement`, $1, ${1}, $name and ${name} stand for
 * groups, and $$ for a dollar. Fails with ERROR_TOO_LARGE once `out` is longer than `max_bytes`. */
int regex_replace_all(struct regex *regex, const char *text, size_t len, const char *replacement,
                      size_t max_bytes, struct buf *out, struct error *err);

/* The work that its searches have done so far, in steps of a few nanoseconds, for callers with a budget. */
uint64_t regex_work(const struct regex *regex);
