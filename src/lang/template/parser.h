/* What the parsers of statements and of pipelines share. Both give NULL, or false, once the scanner has
 * failed. */
#pragma once

#include "lang/template/scanner.h"

struct parsing {
    struct template *template;
    enum template_dialect dialect;
    struct scanner scanner;
    struct dict symbols;
    VEC(struct symbol *) in_scope;
    unsigned depth, ranges;
};

bool parsing_is_at_word(const struct parsing *parser, const char *word);
/* Passes the piece if it is of that kind. */
bool parsing_takes(struct parsing *parser, enum piece_kind kind);
/* "expected <what>, not ..." */
void *parsing_expected(struct parsing *parser, const char *what);
/* Counts one more level of nesting. */
bool parsing_descend(struct parsing *parser);

const struct symbol *parsing_declare(struct parsing *parser, const char *name);
/* Ends the scope of all variables but the first `count`. */
void parsing_forget(struct parsing *parser, size_t count);

const struct datum *parsing_read_string(struct parsing *parser);
/* Reads up to `end`, and passes that. */
const struct pipeline *parsing_read_pipeline(struct parsing *parser, enum piece_kind end,
                                             size_t max_variables);
