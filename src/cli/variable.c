/* The commands about variables. */
#include "model/variable.h"
#include "base/json.h"
#include "base/utf8.h"
#include "cli/input.h"
#include "cli/lookup.h"
#include "cli/output.h"

#include <string.h>

/* As in Nomad: a table for people, and JSON for programs. */
static const char *chosen_output(const struct invocation *invocation, const char *on_terminal)
{
    if (flag_text(invocation, "template"))
        return "go-template";
    return text_or(flag_text(invocation, "out"), output_is_terminal() ? on_terminal : "json");
}

/* Before anything is changed. `own` is what the command has besides the usual ones. */
static int check_output(struct client *client, const char *own)
{
    const char *output = chosen_output(client->invocation, "table");
    if (text_equal(output, "go-template") && text_is_empty(flag_text(client->invocation, "template")))
        return error_set(&client->err, "-out=go-template needs -template");
    const char *const known[] = {"table", "json", "none", "go-template", own};
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (text_equal(output, known[i]))
            return 0;
    return error_set(&client->err, "-out takes table, json, none, go-template or %s, not \"%s\"", own,
                     output);
}

static void say_hcl_pair(const char *indent, const char *name, bool quote_name, const struct value *value)
{
    AUTO(buf_clear) struct buf text = {0};
    if (quote_name)
        json_string(&(struct json_writer){.out = &text}, name);
    buf_printf(&text, "%s = ", quote_name ? "" : name);
    json_encode(&type_value, value, 0, &text);
    AUTO(buf_clear) struct buf shown = {0};
    buf_add_printable_json(&shown, text.data);
    say("%s%s\n", indent, shown.data);
}

static void print_as_hcl(const struct value *variable)
{
    fields_each (field, &type_variable)
        if (field->hcl_name && field->type != &type_strmap)
            say_hcl_pair("", field->hcl_name, false, value_at(variable, field->json_name));
    say("\nitems = {\n");
    vec_each (item, members_at(variable, "Items"))
        say_hcl_pair("  ", item->key, true, &item->value);
    say("}\n");
}

static void print_as_table(const struct value *variable)
{
    struct grid grid = {0};
    grid_row(&grid, "Namespace", text_at(variable, "Namespace"));
    grid_row(&grid, "Path", text_at(variable, "Path"));
    grid_row(&grid, "Create Time", when_cell(variable, "CreateTime"));
    if (int_at(variable, "ModifyTime") != int_at(variable, "CreateTime"))
        grid_row(&grid, "Modify Time", when_cell(variable, "ModifyTime"));
    grid_row(&grid, "Check Index", int_cell(variable, "ModifyIndex"));
    grid_print_pairs(&grid);
    print_map("Items", value_at(variable, "Items"));
}

static int print_variable(struct client *client, const struct value *variable, const char *output)
{
    if (text_equal(output, "table"))
        print_as_table(variable);
    else if (text_equal(output, "hcl"))
        print_as_hcl(variable);
    else if (!text_equal(output, "none"))
        return print_formatted(client->invocation, variable, &client->err);
    return 0;
}

/* "key=value", "key=@file" or "key=-". An empty value removes the key. */
static int take_item(const char *argument, struct strmap *items, struct error *err)
{
    const char *equals = strchr(argument, '=');
    if (!equals || equals == argument)
        return error_set(err, "an item is written key=value, key=@file or key=-");
    AUTO(free_text) char *key = mem_dup(argument, (size_t)(equals - argument));
    const char *value = equals + 1;
    AUTO(buf_clear) struct buf content = {0};
    if (*value == '@' || text_equal(value, "-")) {
        if (read_input(value + (*value == '@'), VARIABLE_MAX_BYTES, &content, err) < 0)
            return error_wrap(err, "item \"%s\"", key);
    } else {
        buf_add_text(&content, value + text_starts_with(value, "\\@"));
    }
    value = buf_text(&content);
    if (strlen(value) != content.len || utf8_valid_length(value, content.len) != content.len)
        return error_set(err, "item \"%s\" is not UTF-8 text: encode it as base64 first", key);
    if (*value)
        strmap_set(items, key, value);
    else
        strmap_remove(items, key);
    return 0;
}

/* Nomad's commands ignore slashes at either end. */
static char *bare_path(const char *given)
{
    given += strspn(given, "/");
    size_t len = strlen(given);
    while (len > 0 && given[len - 1] == '/')
        len--;
    return mem_dup(given, len);
}

/* The operands are a path, a file of the whole variable, or both in that order; and then items. */
static int read_variable(struct client *client, struct variable *variable)
{
    const struct invocation *invocation = client->invocation;
    const char *path = NULL;
    vec_each (each, &invocation->operands) {
        const char *word = *each;
        if (*word == '@' || text_equal(word, "-")) {
            if (read_specification(word + (*word == '@'), &type_variable, variable) < 0)
                return error_set(&client->err, "the variable was not read");
        } else if (each == invocation->operands.items) {
            path = word;
        } else if (take_item(word, &variable->items, &client->err) < 0) {
            return -1;
        }
    }
    text_replace(&variable->path, bare_path(text_or(path, text_or_empty(variable->path))));
    if (text_is_empty(client->namespace))
        text_set(&client->namespace, variable->namespace);
    return variable_check_path(variable->path, &client->err);
}

static int explain_conflict(struct client *client, const char *path, uint64_t expected)
{
    AUTO(value_clear) struct value current = {0};
    if (client->status != 409)
        return -1;
    client_get(client, &current, "/v1/var/%s", path);
    const char *given = flag_text(client->invocation, "check-index");
    return error_set(&client->err,
                     "Check-and-Set conflict: the variable's index is %s, not %s. To go ahead, %s",
                     int_cell(&current, "ModifyIndex"), int_text((int64_t)expected).text,
                     given ? "give that one" : "add -force, or -check-index with that index");
}

static int put(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    AUTO(unref_record) struct variable *variable = record_new(&type_variable);
    if (check_output(client, "hcl") < 0 || read_variable(client, variable) < 0)
        return -1;
    uint64_t expected = variable->record.modify_index;
    flag_value(invocation, "check-index", &expected);
    AUTO(value_clear) struct value stored = {0};
    if (client_put(client, &type_variable, variable, &stored, "/v1/var/%s?cas=%s", variable->path,
                   flag_is_on(invocation, "force") ? "" : int_text((int64_t)expected).text) < 0)
        return explain_conflict(client, variable->path, expected);
    return print_variable(client, &stored, chosen_output(invocation, "none"));
}

static int get(struct client *client)
{
    AUTO(value_clear) struct value variable = {0};
    AUTO(free_text) char *path = bare_path(operand(client->invocation, 0));
    if (check_output(client, "hcl") < 0 || client_get(client, &variable, "/v1/var/%s", path) < 0)
        return -1;
    const char *key = flag_text(client->invocation, "item");
    if (!key)
        return print_variable(client, &variable, chosen_output(client->invocation, "table"));
    const char *item = value_get_string(value_at(&variable, "Items"), key);
    if (!item)
        return error_set(&client->err, "the variable has no item \"%s\"", key);
    if (output_is_terminal())
        say_lines(item);
    else
        print_bytes(item, strlen(item));
    return 0;
}

static void print_paths(const struct value *all, bool with_namespaces)
{
    struct grid grid = {0};
    vec_each (variable, items_at(all, "")) {
        vec_add(&grid);
        if (with_namespaces)
            grid_cells(&grid, text_at(variable, "Namespace"));
        grid_cells(&grid, text_at(variable, "Path"));
    }
    grid_print(&grid);
}

/* As in Nomad, a page comes wrapped with the token of the next. */
static void print_page(const struct client *client, const struct value *all)
{
    struct value meta = {0};
    value_set(&meta, "LastIndex", (struct value){VALUE_INT, .integer = (int64_t)client->index});
    value_set(&meta, "NextToken", value_of_string(text_or_empty(client->next_token)));
    AUTO(value_clear) struct value page = {0};
    value_set(&page, "Data", value_copy(all));
    value_set(&page, "QueryMeta", meta);
    print_json(&page);
}

static int list(struct client *client)
{
    AUTO(free_text)
    char *path = client_path("/v1/vars?prefix=%s", text_or_empty(operand(client->invocation, 0)));
    AUTO(value_clear) struct value all = {0};
    if (check_output(client, "terse") < 0 || get_list(client, path, &all) < 0)
        return -1;
    const char *output = chosen_output(client->invocation, "table");
    int status = 0;
    if (text_equal(output, "terse")) {
        print_paths(&all, text_equal(client->namespace, "*"));
    } else if (text_equal(output, "json") && flag_text(client->invocation, "per-page")) {
        print_page(client, &all);
    } else if (!text_equal(output, "table")) {
        status = print_variable(client, &all, output);
    } else if (items_at(&all, "")->len == 0) {
        say("No matching variables found\n");
    } else {
        struct grid grid = {0};
        grid_row(&grid, "Namespace", "Path", "Last Updated");
        vec_each (variable, items_at(&all, ""))
            grid_row(&grid, text_at(variable, "Namespace"), text_at(variable, "Path"),
                     when_cell(variable, "ModifyTime"));
        grid_print(&grid);
    }
    mention_next_page(client);
    return status;
}

static int purge(struct client *client)
{
    AUTO(free_text) char *path = bare_path(operand(client->invocation, 0));
    uint64_t expected = 0;
    flag_value(client->invocation, "check-index", &expected);
    if (client_delete(client, NULL, "/v1/var/%s?cas=%s", path,
                      text_or_empty(flag_text(client->invocation, "check-index"))) < 0)
        return explain_conflict(client, path, expected);
    say("Successfully purged variable \"%s\"!\n", path);
    return 0;
}

static const struct flag output_flags[] = {
    {"out", "FORMAT",
     "table, json, hcl (terse, for a list), none or go-template. In a pipe the default is json."},
    {"template", "TEMPLATE", "Print through this Go template."},
    {0},
};
static const struct flag index_flags[] = {
    {"check-index", "INDEX", "Only if the variable's modify index is still this.", &type_uint},
    {0},
};
static const struct flag put_flags[] = {
    {"force", NULL, "Replace the variable, whatever its index."},
    {"in", "hcl|json", "The file's format. muster sees that by itself."},
    {0},
};
static const struct flag get_flags[] = {{"item", "KEY", "Print only this item's value."}, {0}};

const struct command variable_commands[] = {
    {
        .name = "var put",
        .operands = "PATH|@FILE [KEY=VALUE]...",
        .least = 1,
        .most = ANY_NUMBER,
        .summary = "Store a variable, encrypted",
        .details =
            "It replaces all of the variable's items. A VALUE of @FILE or - is read from that file or from "
            "standard input. One that exists is replaced only with -force or -check-index.",
        .example = "muster var put nomad/jobs/web db_password=- < password.txt",
        .flags = {put_flags, index_flags, output_flags, verbose_flags, client_flags},
        .ask = put,
    },
    {
        .name = "var get",
        ONE_OPERAND("PATH"),
        .summary = "Show a variable",
        .example = "muster var get -item=db_password nomad/jobs/web",
        .flags = {get_flags, output_flags, client_flags},
        .ask = get,
    },
    {
        .name = "var list",
        .operands = "[PREFIX]",
        .most = 1,
        .summary = "List variables, without their items",
        .example = "muster var list nomad/jobs",
        .flags = {output_flags, page_flags, client_flags},
        .ask = list,
    },
    {
        .name = "var purge",
        ONE_OPERAND("PATH"),
        .summary = "Remove a variable for good",
        .example = "muster var purge nomad/jobs/web",
        .flags = {index_flags, client_flags},
        .ask = purge,
    },
    {0},
};
