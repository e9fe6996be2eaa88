/* Commands as data: the dispatcher, help and completion all read these tables.
 *
 * A feature keeps its commands in its own file, as a table that ends with {0}, and names that table in
 * cli/commands.def. */
#pragma once

#include "base/error.h"
#include "base/fields.h"

struct flag {
    const char *name;     /* Without the dash. The row without one ends the table. */
    const char *argument; /* What help calls its value, such as "PATH". NULL for a switch. */
    const char *help;
    const struct type *type; /* A scalar that the value must parse as. NULL for any text. */
};

enum {
    COMMAND_MAX_FLAG_TABLES = 5,
    ANY_NUMBER = 1 << 20
};

struct client;
struct invocation;

struct command {
    const char *name;     /* "job run" */
    const char *alias;    /* "run", or NULL */
    const char *operands; /* "FILE", "[JOB]", or NULL */
    size_t least, most;   /* How many operands it takes. */
    const char *summary;  /* One line, with no full stop. */
    const char *details;  /* Paragraphs, which help wraps; or NULL. */
    const char *example;  /* One or more whole command lines. */
    const struct flag *flags[COMMAND_MAX_FLAG_TABLES];
    bool flags_first; /* What follows the first operand is never a flag, as for "alloc exec". */
    int usage_status; /* The exit code for a wrong flag or a failed call, if not 1. */
    int (*run)(const struct invocation *invocation); /* Returns the exit code. */
    int (*ask)(struct client *client); /* Instead of `run`, for one that needs an agent: see cli/client.h. */
};

#define ONE_OPERAND(name) .operands = (name), .least = 1, .most = 1

struct given_flag {
    const struct flag *flag;
    const char *value;
};

/* The strings are the process's arguments. */
struct invocation {
    const struct command *command;
    VEC(struct given_flag) flags;
    VEC(const char *) operands;
    bool wants_help;
};

/* Takes Go's spellings: -name, --name, -name=value, -name value, -switch=false, and "--". */
int invocation_parse(const struct command *command, char *const *arguments, struct invocation *out,
                     struct error *err);
void invocation_clear(struct invocation *invocation);

/* The last value given, or NULL. */
const char *flag_text(const struct invocation *invocation, const char *name);
bool flag_is_on(const struct invocation *invocation, const char *name);
/* Into a value of the flag's type. False, with the value left alone, if it was not given. */
bool flag_value(const struct invocation *invocation, const char *name, void *value);
/* Adds every value of a flag that may be repeated. */
void flag_all(const struct invocation *invocation, const char *name, struct strlist *values);
/* Sets every key=value of such a flag. */
int flag_pairs(const struct invocation *invocation, const char *name, struct strmap *pairs,
               struct error *err);
/* NULL when there are not that many. */
const char *operand(const struct invocation *invocation, size_t at);

/* Both print "Error: ..." on standard error, and return 1. */
int fail(const char *format, ...) PRINTF(1, 2);
int fail_with(const struct error *err);

/* Every command, in the order of cli/commands.def. NULL past the last. */
const struct command *command_at(size_t at);
