/* Cuts a template into text and the tokens of its actions. The first error sticks. */
#pragma once

#include "lang/template/syntax.h"

enum piece_kind {
    PIECE_END, /* Of the source, or at an error. */
    PIECE_TEXT,
    PIECE_OPEN, /* The delimiters. */
    PIECE_CLOSE,
    PIECE_WORD,
    PIECE_FIELD, /* With its dot. */
    PIECE_DOT,
    PIECE_VARIABLE,
    PIECE_NUMBER,
    PIECE_STRING,
    PIECE_CHARACTER,
    PIECE_DECLARE,
    PIECE_ASSIGN,
    PIECE_PIPE,
    PIECE_COMMA,
    PIECE_LEFT_PAREN,
    PIECE_RIGHT_PAREN,
};

struct piece {
    enum piece_kind kind;
    uint32_t at, len;
    bool follows_space;
};

/* A copy can be advanced to look ahead. */
struct scanner {
    const struct template *template;
    const char *left, *right;
    struct error *err;
    struct piece piece;
    size_t at;
    size_t action_at;
    bool in_action, failed;
};

void scanner_advance(struct scanner *scanner);
/* Gives NULL. */
void *scanner_fail(struct scanner *scanner, size_t at, const char *format, ...) PRINTF(3, 4);
