/* Opens the web page in a browser. */
#include "cli/output.h"
#include "cli/status.h"
#include "net/http.h"

#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
    const char *context, *folder;
} pages[] = {{"jobs", "jobs"}, {"allocs", "allocations"}, {"nodes", "clients"}};

/* Adds the page of the one job, allocation or node whose ID starts so. A whole ID wins. */
static int add_page(struct client *client, const char *prefix, struct buf *url)
{
    AUTO(value_clear) struct value answer = {0};
    if (search_everything(client, prefix, &answer) < 0)
        return -1;
    AUTO(strlist_clear) struct strlist found = {0};
    AUTO(free_text) char *exact = NULL;
    for (size_t i = 0; i < ARRAY_LEN(pages); i++) {
        vec_each (match, items_at(value_at(&answer, "Matches"), pages[i].context)) {
            AUTO(free_text) char *id = client_path("%s", text_at(match, ""));
            vec_push(&found, text_format("%s/%s", pages[i].folder, id));
            if (!exact && text_equal(text_at(match, ""), prefix))
                exact = text_dup(found.items[found.len - 1]);
        }
    }
    if (found.len == 0)
        return error_set(&client->err, "Unable to find any job, allocation or node with the prefix \"%s\"",
                         prefix);
    if (!exact && found.len > 1) {
        AUTO(free_text) char *list = strlist_join(&found, "\n  ");
        return error_set(&client->err, "Prefix \"%s\" matched several things:\n  %s", prefix, list);
    }
    buf_add_text(url, exact ? exact : found.items[0]);
    return 0;
}

static int add_one_time_token(struct client *client, struct buf *url)
{
    AUTO(value_clear) struct value answer = {0};
    if (client_put(client, NULL, NULL, &answer, "/v1/acl/token/onetime") < 0)
        return error_wrap(&client->err, "cannot get a one-time token");
    http_add_query(url, "ott", text_at(&answer, "OneTimeToken.OneTimeSecretID"));
    return 0;
}

static int open_in_browser(const char *url, struct error *err)
{
    const char *program = text_or(getenv("BROWSER"), "xdg-open");
    pid_t pid;
    int status = 0;
    int failure =
        posix_spawnp(&pid, program, NULL, NULL, (char *[]){(char *)program, (char *)url, NULL}, environ);
    if (failure == 0 && waitpid(pid, &status, 0) == pid && status == 0)
        return 0;
    return error_set(err, "cannot open a browser with %s: %s. Use -show-url, and open the address yourself",
                     program, failure ? strerror(failure) : "it failed");
}

static int open_page(struct client *client)
{
    const char *prefix = operand(client->invocation, 0);
    AUTO(buf_clear) struct buf url = {0};
    int address_len = (int)strlen(client->address) - text_ends_with(client->address, "/");
    buf_printf(&url, "%s%.*s/ui/", strstr(client->address, "://") ? "" : "http://", address_len,
               client->address);
    if (prefix && add_page(client, prefix, &url) < 0)
        return -1;
    if (!text_is_empty(client->namespace))
        http_add_query(&url, "namespace", client->namespace);

    AUTO(free_text) char *without_token = text_dup(url.data);
    bool authenticate = flag_is_on(client->invocation, "authenticate");
    if (authenticate && add_one_time_token(client, &url) < 0)
        return -1;
    if (flag_is_on(client->invocation, "show-url")) {
        say("URL for web UI: %s\n", url.data);
        return 0;
    }
    say("Opening URL \"%s\"%s\n", without_token, authenticate ? " with one-time token" : "");
    fflush(stdout);
    return open_in_browser(url.data, &client->err);
}

static const struct flag ui_flags[] = {
    {"authenticate", NULL, "Sign the browser in with your token, by way of a one-time token."},
    {"show-url", NULL, "Print the address instead of opening it."},
    {0},
};

const struct command ui_commands[] = {
    {
        .name = "ui",
        .operands = "[ID]",
        .most = 1,
        .summary = "Open the web page, or that of a job, an allocation or a node",
        .details = "The browser is $BROWSER, or else the one that xdg-open chooses.",
        .example = "muster ui\nmuster ui -authenticate web",
        .flags = {ui_flags, client_flags},
        .ask = open_page,
    },
    {0},
};
