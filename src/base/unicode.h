/* Properties of characters, whatever the user's locale is. ASCII needs no table; the rest comes from
 * the C library's C.UTF-8 locale, loaded on first use. */
#pragma once

#include "base/mem.h"

/* A letter, digit or combining mark of any script. */
bool unicode_is_alphanumeric(uint32_t code);
/* White space as Go defines it, which includes the no-break space. */
bool unicode_is_space(uint32_t code);
uint32_t unicode_to_upper(uint32_t code);
uint32_t unicode_to_lower(uint32_t code);

/* How many bytes of white space the text starts with, and ends with. */
size_t unicode_leading_space(const char *text, size_t len);
size_t unicode_trailing_space(const char *text, size_t len);

/* The bytes of the first character as a reader sees it: with its accents, or all the parts of an emoji.
 * `len` must not be 0. */
size_t unicode_grapheme_length(const char *text, size_t len);
size_t unicode_grapheme_count(const char *text, size_t len);

/* What to call a character that word processors and web pages put in place of ASCII, and what was
 * probably meant: "a curly quote; use \"". NULL for any other. */
const char *unicode_lookalike(uint32_t code);
