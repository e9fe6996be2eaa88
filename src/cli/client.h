/* A command's way to an agent. A command with `ask` instead of `run` is given one.
 *
 * Calls return -1 and leave the cause in `err`, so a command just returns -1 too. In a path's format,
 * every %s is escaped, and nothing else may be used: client_get(client, &out, "/v1/job/%s", id). */
#pragma once

#include "cli/answer.h"
#include "cli/command.h"
#include "net/http_client.h"
#include "net/tls.h"

/* -address, -namespace, -token and so on. */
extern const struct flag client_flags[];

struct client {
    const struct invocation *invocation;
    struct http_client *http;
    const char *address;
    char *namespace, *region; /* Added to each call, unless empty. */
    bool is_following;        /* It has watched something, so its reads outlast a restart of the agent. */
    struct error err;
    /* Of the latest answer. */
    int status;
    uint64_t index;
    char *next_token;
    bool is_muster; /* It said so, as muster does for /v1/regions. */
};

/* Makes the client from flags and the environment, runs the command's `ask`, and reports its failure. */
int client_run(const struct invocation *invocation);

struct client_credentials {
    const char *token, *server_name;
    struct tls_options tls;
};

/* For a second client, of which only `address` need be set. Clear it even if connecting fails. */
int client_connect(struct client *client, const struct client_credentials *credentials);
void client_clear(struct client *client);

char *client_path(const char *format, ...) PRINTF(1, 2);

/* Each replaces what `answer` held; it may be NULL. */
int client_get(struct client *client, struct value *answer, const char *format, ...) PRINTF(3, 4);
int client_delete(struct client *client, struct value *answer, const char *format, ...) PRINTF(3, 4);
/* With a NULL `type`, there is no body. */
int client_put(struct client *client, const struct type *type, const void *body, struct value *answer,
               const char *format, ...) PRINTF(5, 6);
/* Blocks until the answer is newer than `*index`, which it then updates. 0 does not block. */
int client_watch(struct client *client, uint64_t *index, struct value *answer, const char *format, ...)
    PRINTF(4, 5);

/* For any other call. `target` is escaped already. Anything but a 2xx fails. */
int client_call(struct client *client, const char *method, const char *target, const struct buf *body,
                struct buf *answer);
int client_call_json(struct client *client, const char *method, const char *target, const struct buf *body,
                     struct value *answer);
/* Prints the bodies of one or two GETs as they arrive, for as long as they last. The second may be NULL. */
int client_copy(struct client *client, const char *for_stdout, const char *for_stderr);
/* `target` with the client's namespace and region, for calls made on `http` directly. */
char *client_target(const struct client *client, const char *target);
/* Turns how such a call ended into 0, or into -1 and `err`. */
int client_judge(struct client *client, const struct http_response *response,
                 const struct net_failure *failure);
