/* Go's text/template language, with the functions of Nomad's templates.
 *
 * Pure: whatever a template reads of the world comes through a template_host. The work, the memory and
 * the output of one rendering are bounded, and no message quotes a value, which may be a secret. */
#pragma once

#include "base/address.h"
#include "base/buf.h"
#include "base/error.h"
#include "base/nanos.h"
#include "base/text.h"
#include "base/value.h"

enum {
    TEMPLATE_SOURCE_MAX = 1 << 20,
    TEMPLATE_TEXT_MAX = 16 << 20, /* The output, and any one string. */
    TEMPLATE_MEMORY_MAX = 96 << 20,
    TEMPLATE_STEPS_MAX = 10 * 1000 * 1000,
};

/* Which functions there are, besides Go's own. */
enum template_dialect {
    TEMPLATE_FOR_TASKS,     /* consul-template's, Nomad's and sprig_*. */
    TEMPLATE_FOR_ADDRESSES, /* go-sockaddr's, as in an agent's configuration. */
};

struct template_syntax {
    enum template_dialect dialect;
    const char *left, *right; /* Empty for "{{" and "}}". */
};

struct template;

/* Copies the text. `syntax` may be NULL. Errors are ERROR_INVALID, and start with the line and column. */
struct template *template_parse(const char *text, size_t len, const struct template_syntax *syntax,
                                struct error *err);
void template_free(struct template *template);
DEFINE_CLEANUP(free_template, struct template, template_free)

/* Whether it calls, anywhere, the function of that name. */
bool template_mentions(const struct template *template, const char *function);

enum query_source {
    QUERY_CONSUL,      /* `subject` is a path and query of Consul's HTTP API. */
    QUERY_SERVICES,    /* The same of Nomad's, under /v1/service, without a namespace. */
    QUERY_VARIABLE,    /* A path. Answered as /v1/var/:path is. */
    QUERY_VARIABLES,   /* A prefix. Answered as /v1/vars is. */
    QUERY_FILE,        /* A path. Answered with the file's bytes. */
    QUERY_SECRET,      /* A path in Vault to read; or to write, if a newline and a JSON object follow. */
    QUERY_SECRET_LIST, /* A path in Vault to list. */
};

struct template_query {
    enum query_source source;
    const char *subject;
    const char *namespace; /* Of a variable. NULL for the task's own. */
    const char *label;     /* For people: "kv.block(app/port)". */
};

enum answer_status {
    ANSWER_PENDING,
    ANSWER_FOUND,
    ANSWER_ABSENT,
    ANSWER_REFUSED, /* For good, which fails the template. `body` says why. */
};

/* `body` must last until the next look-up. */
struct template_answer {
    enum answer_status status;
    const char *body;
    size_t len;
};

/* One address of a network interface. */
struct interface_address {
    char name[16];
    unsigned flags; /* IFF_UP and the like. */
    bool has_default_route;
    struct cidr address;
};

struct interface_addresses {
    VEC_OF(struct interface_address);
};

/* Any callback may be NULL; a function that needs it then fails. */
struct template_host {
    void *context;
    const char *(*env)(void *context, const char *name); /* NULL when it is not set. */
    /* Asked once a rendering for each query. Nothing in `query` outlives the call. */
    struct template_answer (*look_up)(void *context, const struct template_query *query);
    void (*list_interfaces)(struct interface_addresses *out);
    void (*fill_random)(void *out, size_t len);
    nanos now; /* On the wall clock. */

    const struct strlist *denylist; /* Names of functions, in which "*" is a wildcard. May be NULL. */
    bool error_on_missing_key;
};

/* Zeroed before a rendering, and released with template_result_clear. */
struct template_result {
    struct buf text;
    /* The labels of what it waits for. If there are any, `text` is empty: render again when an answer
     * changes. An error that comes after one is not reported, since the lack may be its cause. */
    struct strlist missing;
    bool is_volatile; /* It read the clock or drew a random number, so the next rendering may differ. */
};

void template_result_clear(struct template_result *result);

/* `dot` and `host` may be NULL. Errors are ERROR_INVALID, and start with the line and column. */
int template_render(const struct template *template, const struct value *dot,
                    const struct template_host *host, struct template_result *result, struct error *err);
