/* The commands about ACL tokens. */
#include "base/clock.h"
#include "cli/acl.h"
#include "cli/input.h"
#include "cli/views.h"
#include "model/acl.h"

enum {
    SECRET_FILE_MAX_BYTES = 4096
};

static void print_token(const struct value *token)
{
    bool is_management = text_equal(text_at(token, "Type"), "management");
    AUTO(free_text) char *names = joined_at(token, "Policies", " ");
    AUTO(free_text) char *policies = text_format("[%s]", names);
    struct grid grid = {0};
    grid_row(&grid, "Accessor ID", text_at(token, "AccessorID"));
    grid_row(&grid, "Secret ID", text_at(token, "SecretID"));
    grid_row(&grid, "Name", text_at(token, "Name"));
    grid_row(&grid, "Type", text_at(token, "Type"));
    grid_row(&grid, "Global", bool_cell(token, "Global"));
    grid_row(&grid, "Create Time", when_cell(token, "CreateTime"));
    grid_row(&grid, "Expiry Time",
             time_at(token, "ExpirationTime") ? when_cell(token, "ExpirationTime") : "");
    grid_row(&grid, "Create Index", int_cell(token, "CreateIndex"));
    grid_row(&grid, "Modify Index", int_cell(token, "ModifyIndex"));
    grid_row(&grid, "Policies", is_management ? "n/a" : policies);
    if (items_at(token, "Roles")->len == 0)
        grid_row(&grid, "Roles", is_management ? "n/a" : "");
    grid_print_pairs(&grid);
    if (items_at(token, "Roles")->len == 0)
        return;
    say_heading("Roles");
    grid_row(&grid, "ID", "Name");
    vec_each (role, items_at(token, "Roles"))
        grid_row(&grid, text_at(role, "ID"), text_at(role, "Name"));
    grid_print(&grid);
}

static void print_tokens(const struct value *tokens)
{
    struct grid grid = {0};
    grid_row(&grid, "Name", "Type", "Global", "Accessor ID", "Expired");
    vec_each (token, items_at(tokens, "")) {
        nanos expiry = time_at(token, "ExpirationTime");
        grid_row(&grid, text_at(token, "Name"), text_at(token, "Type"), bool_cell(token, "Global"),
                 text_at(token, "AccessorID"), bool_text(expiry && expiry <= clock_wall()));
    }
    grid_print(&grid);
}

static int bootstrap(struct client *client)
{
    const char *file = operand(client->invocation, 0);
    AUTO(buf_clear) struct buf secret = {0};
    if (file && read_input(file, SECRET_FILE_MAX_BYTES, &secret, &client->err) < 0)
        return -1;
    struct acl_bootstrap_request request = {secret.data ? text_trim(secret.data) : NULL};
    if (file && text_is_empty(request.secret))
        return error_set(&client->err, "%s holds no secret", file);
    AUTO(value_clear) struct value token = {0};
    if (client_put(client, &type_acl_bootstrap_request, &request, &token, "/v1/acl/bootstrap") < 0)
        return -1;
    return show_answer(client, &token, print_token);
}

/* Roles that are given replace those that it has. */
static void take_roles(const struct invocation *invocation, struct acl_token *token)
{
    AUTO(strlist_clear) struct strlist ids = {0};
    AUTO(strlist_clear) struct strlist names = {0};
    flag_all(invocation, "role-id", &ids);
    flag_all(invocation, "role-name", &names);
    if (ids.len + names.len > 0 || acl_token_is_management(token))
        type_clear(&type_acl_links, &token->roles);
    vec_each (id, &ids)
        vec_push(&token->roles, (struct acl_link){.id = text_dup(*id)});
    vec_each (name, &names)
        vec_push(&token->roles, (struct acl_link){.name = text_dup(*name)});
}

/* Makes a token; or with an operand, changes that one. */
static int put_token(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    AUTO(unref_record) struct acl_token *token = record_new(&type_acl_token);
    if (operand(invocation, 0) && acl_fetch(client, "token", &type_acl_token, token) < 0)
        return -1;
    free_text(&token->secret_id);
    flag_value(invocation, "name", &token->name);
    text_replace(&token->type,
                 text_dup(text_or(flag_text(invocation, "type"), text_or(token->type, "client"))));
    if (flag_text(invocation, "policy") || acl_token_is_management(token))
        strlist_clear(&token->policies);
    flag_all(invocation, "policy", &token->policies);
    take_roles(invocation, token);
    if (!operand(invocation, 0)) {
        token->global = flag_is_on(invocation, "global");
        token->expiration_ttl = value_of_string(text_or_empty(flag_text(invocation, "ttl")));
    }

    AUTO(value_clear) struct value answer = {0};
    if (client_put(client, &type_acl_token, token, &answer, "/v1/acl/token") < 0)
        return -1;
    return show_answer(client, &answer, print_token);
}

static int list_tokens(struct client *client)
{
    return acl_get_and_show(client, "tokens", print_tokens);
}

static int show_token(struct client *client)
{
    return acl_get_and_show(client, operand(client->invocation, 0) ? "token" : "token/self", print_token);
}

static int delete_token(struct client *client)
{
    return acl_delete(client, "token");
}

static const struct flag token_flags[] = {
    {"name", "TEXT", "Who or what it is for."},
    {"type", "TYPE", "client, the default; or management, which may do anything."},
    {"policy", "NAME", "A policy that it has. May be repeated."},
    {"role-id", "ID", "A role that it has. May be repeated."},
    {"role-name", "NAME", "The same, by name."},
    {0},
};

static const struct flag create_flags[] = {
    {"ttl", "DURATION", "How long until it expires. By default it never does.", &type_duration},
    {"global", NULL, "Stored and shown, as in Nomad. muster has one region."},
    {0},
};

const struct command acl_token_commands[] = {
    {
        .name = "acl bootstrap",
        .operands = "[FILE]",
        .most = 1,
        .summary = "Make the first management token",
        .details =
            "FILE, or - for standard input, may give a UUID to use as the secret. This works once. If every "
            "management token is lost, write the reset index that the refusal names into "
            "<data_dir>/server/acl-bootstrap-reset on the leading server, and run it again.",
        .example = "muster acl bootstrap",
        .flags = {format_flags, client_flags},
        .ask = bootstrap,
    },
    {
        .name = "acl token create",
        .summary = "Make a token",
        .example = "muster acl token create -name=ci -policy=deployer -ttl=8h",
        .flags = {token_flags, create_flags, format_flags, client_flags},
        .ask = put_token,
    },
    {
        .name = "acl token update",
        ONE_OPERAND("ACCESSOR"),
        .summary = "Replace a token's name, type, policies or roles",
        .example = "muster acl token update -policy=reader 1b60edc8-e4ed-08ef-208d-ecc18a90ccc3",
        .flags = {token_flags, format_flags, client_flags},
        .ask = put_token,
    },
    {
        .name = "acl token list",
        .summary = "List tokens, without their secrets",
        .example = "muster acl token list",
        .flags = {format_flags, client_flags},
        .ask = list_tokens,
    },
    {
        .name = "acl token info",
        ONE_OPERAND("ACCESSOR"),
        .summary = "Show a token",
        .example = "muster acl token info 1b60edc8-e4ed-08ef-208d-ecc18a90ccc3",
        .flags = {format_flags, client_flags},
        .ask = show_token,
    },
    {
        .name = "acl token self",
        .summary = "Show the token that is in use",
        .example = "muster acl token self",
        .flags = {format_flags, client_flags},
        .ask = show_token,
    },
    {
        .name = "acl token delete",
        ONE_OPERAND("ACCESSOR"),
        .summary = "Revoke a token",
        .example = "muster acl token delete 1b60edc8-e4ed-08ef-208d-ecc18a90ccc3",
        .flags = {client_flags},
        .ask = delete_token,
    },
    {0},
};
