/* What the three parts of the HCL2 parser share. A function that gives NULL or false has reported why. */
#pragma once

#include "lang/hcl/syntax.h"

struct parser {
    struct arena *arena;
    const struct source *source;
    struct diagnostics *diagnostics;
    struct hcl_tokens *recorded; /* Or NULL. */
    uint32_t at;                 /* The end of what has been taken. */
    struct hcl_token peeked;
    bool has_peeked;
    bool skips_newlines;
    bool gave_up; /* An error leaves the rest of the file unreadable. */
    unsigned depth;
};

/* Skips comments, and line ends where those mean nothing. Consumes nothing. */
struct hcl_token parser_peek(struct parser *parser);
struct hcl_token parser_take(struct parser *parser);
bool parser_accept(struct parser *parser, int kind);
bool parser_accept_word(struct parser *parser, const char *word);
bool parser_expect(struct parser *parser, int kind, const char *expected);
/* NULL when the next token is no name. */
const char *parser_expect_name(struct parser *parser, const char *expected);
void *parser_unexpected(struct parser *parser, const char *expected);
/* Takes the bytes from `at` to `end` as one token, without the lexer. */
void parser_take_raw(struct parser *parser, int kind, size_t end);
/* Sets whether line ends are skipped, and returns the old setting. */
bool parser_skip_newlines(struct parser *parser, bool skip);
/* One level deeper. Whoever succeeds lowers `depth` again; after an error, recovery does. */
bool parser_descend(struct parser *parser);

/* From `start` to what has been taken. */
struct span parser_span(const struct parser *parser, size_t start);
struct expr *expr_new(struct arena *arena, enum expr_kind kind, struct span span);
/* Links `child` in at `*tail`, and moves `*tail` past it. False for a NULL child. */
bool expr_append(struct expr ***tail, struct expr *child);

struct expr *parse_expression(struct parser *parser);
/* After "for": the names, "in" and the collection, which becomes the first child of `loop`. */
bool parse_for_header(struct parser *parser, struct expr *loop);
/* At the opening quote or marker. */
struct expr *parse_quoted(struct parser *parser);
struct expr *parse_heredoc(struct parser *parser);
