/* The commands about the built-in catalog's keys. They take the flags and files of `consul kv`. */
#include "base/encoding.h"
#include "base/file.h"
#include "base/json.h"
#include "base/utf8.h"
#include "cli/client.h"
#include "cli/output.h"
#include "state/catalog_kv.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define IMPORT_MAX_BYTES ((size_t)1 << 30)

struct pairs {
    VEC_OF(struct kv_pair);
};

static const struct type type_pairs = {
    .kind = TYPE_LIST, .size = sizeof(struct pairs), .element = &type_kv_pair};
DEFINE_CLEAR(pairs_clear, struct pairs, type_pairs)

static const struct field exported_fields[] = {
    {"key", NULL, &type_string, offsetof(struct kv_pair, key)},
    {"flags", NULL, &type_uint, offsetof(struct kv_pair, flags)},
    {"value", NULL, &type_bytes, offsetof(struct kv_pair, value)},
    {0},
};
static const struct type type_exported = STRUCT_TYPE(struct kv_pair, exported_fields);
static const struct type *const type_export = LIST_OF(&type_exported);

static const char *key_of(const struct client *client)
{
    const char *key = text_or_empty(operand(client->invocation, 0));
    return key + (*key == '/');
}

/* In one segment, so that no proxy tidies up its slashes and dots. */
static struct buf target_of(const char *key)
{
    struct buf target = {0};
    buf_add_text(&target, "/v1/kv/");
    buf_add_url_escaped(&target, key);
    return target;
}

/* Finding nothing, which is a 404 with no explanation, is no failure. */
static int fetch(struct client *client, const char *target, const struct type *type, void *found)
{
    AUTO(buf_clear) struct buf body = {0};
    if (client_call(client, "GET", target, NULL, &body) < 0)
        return text_equal(client->err.message, http_status_text(404)) ? 0 : -1;
    return json_decode(type, buf_text(&body), body.len, 0, found, &client->err);
}

static int fetch_pairs(struct client *client, bool recurse, struct pairs *pairs)
{
    AUTO(buf_clear) struct buf target = target_of(key_of(client));
    if (recurse)
        http_add_query(&target, "recurse", NULL);
    return fetch(client, target.data, &type_pairs, pairs);
}

static int print_keys(struct client *client, const char *separator)
{
    AUTO(buf_clear) struct buf target = target_of(key_of(client));
    http_add_query(&target, "keys", NULL);
    http_add_query(&target, "separator", separator);
    AUTO(strlist_clear) struct strlist keys = {0};
    if (fetch(client, target.data, &type_strlist, &keys) < 0)
        return -1;
    vec_each (key, &keys)
        say("%s\n", *key);
    return 0;
}

static int list(struct client *client)
{
    return print_keys(client, text_or_empty(flag_text(client->invocation, "separator")));
}

static void print_pair(const struct invocation *invocation, const struct kv_pair *pair)
{
    if (flag_is_on(invocation, "detailed"))
        say("CreateIndex      %" PRIu64 "\nFlags            %" PRIu64 "\nKey              %s\n"
            "LockIndex        %" PRIu64 "\nModifyIndex      %" PRIu64
            "\nSession          %s\nValue            ",
            pair->record.create_index, pair->flags, pair->key, pair->lock_index, pair->record.modify_index,
            text_or(pair->session, "-"));
    else if (flag_is_on(invocation, "recurse"))
        say("%s:", pair->key);
    AUTO(buf_clear) struct buf text = {0};
    (flag_is_on(invocation, "base64") ? buf_add_base64 : buf_add)(&text, pair->value.data, pair->value.len);
    if (output_is_terminal()) {
        say_lines(buf_text(&text));
        return;
    }
    buf_add_char(&text, '\n');
    print_bytes(text.data, text.len);
}

static int get(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    const char *separator = flag_text(invocation, "separator");
    if (flag_is_on(invocation, "keys"))
        return print_keys(client, separator ? separator : "/");
    bool recurse = flag_is_on(invocation, "recurse");
    AUTO(pairs_clear) struct pairs pairs = {0};
    if (fetch_pairs(client, recurse, &pairs) < 0)
        return -1;
    if (pairs.len == 0 && !recurse)
        return error_of_kind(&client->err, ERROR_NOT_FOUND, "No key exists at: %s", key_of(client));
    vec_each (pair, &pairs) {
        if (pair != pairs.items && flag_is_on(invocation, "detailed"))
            say("\n");
        print_pair(invocation, pair);
    }
    return 0;
}

/* "-" is standard input, "@path" is a file, and anything else stands for itself. */
static int read_data(const char *given, size_t max_bytes, struct buf *data, struct error *err)
{
    if (text_equal(given, "-"))
        return file_read_all(STDIN_FILENO, max_bytes, data, err);
    if (text_starts_with(given, "@"))
        return file_read(given + 1, max_bytes, data, err);
    buf_add_text(data, text_or_empty(given));
    return 0;
}

static int add_condition(struct client *client, struct buf *target)
{
    const char *index = flag_text(client->invocation, "modify-index");
    if (flag_is_on(client->invocation, "cas") != (index != NULL))
        return error_of_kind(&client->err, ERROR_INVALID, "-cas and -modify-index go together");
    if (index)
        http_add_query(target, "cas", index);
    return 0;
}

static int add_lock(struct client *client, struct buf *target)
{
    const char *session = flag_text(client->invocation, "session");
    bool acquires = flag_is_on(client->invocation, "acquire");
    bool releases = flag_is_on(client->invocation, "release");
    if ((acquires || releases) == text_is_empty(session))
        return error_of_kind(&client->err, ERROR_INVALID, "-session goes together with -acquire or -release");
    if (acquires)
        http_add_query(target, "acquire", session);
    if (releases)
        http_add_query(target, "release", session);
    return 0;
}

static int explain_refusal(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    const char *index = flag_text(invocation, "modify-index");
    if (index)
        error_of_kind(&client->err, ERROR_CONFLICT, "its modify index is not %s", index);
    else if (flag_is_on(invocation, "acquire"))
        error_of_kind(&client->err, ERROR_CONFLICT,
                      "another session holds it, or its lock delay is not over");
    else
        error_of_kind(&client->err, ERROR_CONFLICT, "that session does not hold it");
    return error_wrap(&client->err, "%s was left as it is", key_of(client));
}

static int change(struct client *client, const char *method, const struct buf *target, const struct buf *body)
{
    AUTO(value_clear) struct value accepted = {0};
    if (client_call_json(client, method, target->data, body, &accepted) < 0)
        return -1;
    return bool_at(&accepted, "") ? 0 : explain_refusal(client);
}

static int put(struct client *client)
{
    const struct invocation *invocation = client->invocation;
    bool is_encoded = flag_is_on(invocation, "base64");
    AUTO(buf_clear) struct buf data = {0}, decoded = {0}, target = target_of(key_of(client));
    if (read_data(operand(invocation, 1), (size_t)KV_VALUE_MAX_BYTES * (is_encoded ? 2 : 1), &data,
                  &client->err) < 0)
        return -1;
    if (is_encoded && !base64_decode(buf_text(&data), data.len, &decoded))
        return error_of_kind(&client->err, ERROR_INVALID, "the data is not base64");
    http_add_query(&target, "flags", text_or(flag_text(invocation, "flags"), "0"));
    if (add_condition(client, &target) < 0 || add_lock(client, &target) < 0 ||
        change(client, "PUT", &target, is_encoded ? &decoded : &data) < 0)
        return -1;
    const char *done = flag_is_on(invocation, "acquire")   ? "Lock acquired on"
                       : flag_is_on(invocation, "release") ? "Lock released on"
                                                           : "Data written to";
    say("Success! %s: %s\n", done, key_of(client));
    return 0;
}

static int delete_keys(struct client *client)
{
    bool recurse = flag_is_on(client->invocation, "recurse");
    AUTO(buf_clear) struct buf target = target_of(key_of(client));
    if (recurse)
        http_add_query(&target, "recurse", NULL);
    if (add_condition(client, &target) < 0 || change(client, "DELETE", &target, NULL) < 0)
        return -1;
    say("Success! Deleted %s: %s\n", recurse ? "keys with prefix" : "key", key_of(client));
    return 0;
}

static int export_keys(struct client *client)
{
    AUTO(pairs_clear) struct pairs pairs = {0};
    if (fetch_pairs(client, true, &pairs) < 0)
        return -1;
    print_json_of(type_export, &pairs);
    return 0;
}

/* All of it is checked before any is written. */
static int read_export(const char *given, struct pairs *pairs, struct error *err)
{
    AUTO(buf_clear) struct buf text = {0};
    if (read_data(given, IMPORT_MAX_BYTES, &text, err) < 0)
        return -1;
    utf8_normalize_file(&text);
    if (json_decode(type_export, buf_text(&text), text.len, 0, pairs, err) < 0)
        return error_wrap(err, "expected what \"kv export\" prints, or @FILE, or -");
    vec_each (pair, pairs) {
        if (text_is_empty(pair->key))
            return error_of_kind(err, ERROR_INVALID, "item %td has no key", pair - pairs->items + 1);
        if (strlen(pair->key) > KV_KEY_MAX_BYTES)
            return error_of_kind(err, ERROR_TOO_LARGE, "the key of item %td is past the limit of %d bytes",
                                 pair - pairs->items + 1, KV_KEY_MAX_BYTES);
        if (pair->value.len > KV_VALUE_MAX_BYTES)
            return error_of_kind(err, ERROR_TOO_LARGE, "the value of %.200s is past the limit of %d bytes",
                                 pair->key, KV_VALUE_MAX_BYTES);
    }
    return 0;
}

static int import_keys(struct client *client)
{
    AUTO(pairs_clear) struct pairs pairs = {0};
    if (read_export(operand(client->invocation, 0), &pairs, &client->err) < 0)
        return -1;
    vec_each (pair, &pairs) {
        AUTO(buf_clear) struct buf target = target_of(pair->key);
        buf_printf(&target, "?flags=%" PRIu64, pair->flags);
        if (client_call(client, "PUT", target.data, &pair->value, NULL) < 0)
            return error_wrap(&client->err, "%.200s", pair->key);
        say("Imported: %s\n", pair->key);
    }
    return 0;
}

static const struct flag separator_flags[] = {
    {"separator", "TEXT", "Cut each key after the first of these that follows the prefix."},
    {0},
};

static const struct flag get_flags[] = {
    {"recurse", NULL, "Print every key with that prefix, as key:value."},
    {"keys", NULL, "Print only the keys with that prefix, up to the separator \"/\"."},
    {"detailed", NULL, "Print indexes, flags and session too."},
    {"base64", NULL, "Print values as base64."},
    {0},
};

static const struct flag condition_flags[] = {
    {"cas", NULL, "Only if the key has the index of -modify-index."},
    {"modify-index", "INDEX", "As \"kv get -detailed\" shows it; 0 for a key that does not exist.",
     &type_uint},
    {0},
};

static const struct flag put_flags[] = {
    {"flags", "NUMBER", "A number to keep with the value.", &type_uint},
    {"base64", NULL, "The data is base64."},
    {"acquire", NULL, "Only if -session can take the key's lock, which it then holds."},
    {"release", NULL, "Only if -session holds the key's lock, which it then gives up."},
    {"session", "ID", "The session for -acquire or -release."},
    {0},
};

static const struct flag delete_flags[] = {{"recurse", NULL, "Delete every key with that prefix."}, {0}};

const struct command kv_commands[] = {
    {
        .name = "kv get",
        .operands = "[KEY]",
        .most = 1,
        .summary = "Print a key's value",
        .example = "muster kv get app/colour\nmuster kv get -recurse app/",
        .flags = {get_flags, separator_flags, client_flags},
        .ask = get,
    },
    {
        .name = "kv put",
        .operands = "KEY [DATA]",
        .least = 1,
        .most = 2,
        .flags_first = true,
        .summary = "Set a key's value",
        .details = "DATA may be @FILE, or - for standard input. Flags go before KEY.",
        .example = "muster kv put app/colour blue\nmuster kv put app/config @config.json",
        .flags = {put_flags, condition_flags, client_flags},
        .ask = put,
    },
    {
        .name = "kv delete",
        ONE_OPERAND("KEY"),
        .summary = "Delete a key, or all with a prefix",
        .example = "muster kv delete -recurse app/",
        .flags = {delete_flags, condition_flags, client_flags},
        .ask = delete_keys,
    },
    {
        .name = "kv list",
        .operands = "[PREFIX]",
        .most = 1,
        .summary = "List keys",
        .example = "muster kv list app/",
        .flags = {separator_flags, client_flags},
        .ask = list,
    },
    {
        .name = "kv export",
        .operands = "[PREFIX]",
        .most = 1,
        .summary = "Print keys and values as JSON, as \"consul kv export\" does",
        .example = "muster kv export app/ > app.json",
        .flags = {client_flags},
        .ask = export_keys,
    },
    {
        .name = "kv import",
        ONE_OPERAND("DATA"),
        .summary = "Set the keys that \"kv export\" or \"consul kv export\" printed",
        .details = "DATA may be @FILE, or - for standard input.",
        .example = "consul kv export | muster kv import -",
        .flags = {client_flags},
        .ask = import_keys,
    },
    {0},
};
