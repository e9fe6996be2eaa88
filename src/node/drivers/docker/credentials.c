#include "node/drivers/docker/credentials.h"

#include "base/encoding.h"
#include "base/file.h"
#include "base/json.h"
#include "node/drivers/backend.h"
#include "node/drivers/docker/image_name.h"

#include <string.h>

#define HELPER_TIMEOUT MINUTE

static void finish(struct credentials_search *search, const char *username, const char *password,
                   const char *token)
{
    AUTO(buf_clear) struct buf json = {0};
    struct json_writer writer = {.out = &json};
    json_begin_object(&writer);
    json_string(json_key(&writer, "username"), username);
    json_string(json_key(&writer, "password"), password);
    json_string(json_key(&writer, "identitytoken"), token);
    json_string(json_key(&writer, "serveraddress"), search->server);
    json_end_object(&writer);
    AUTO(buf_clear) struct buf header = {0};
    buf_add_base64url(&header, json.data, json.len);
    search->done(search, header.data, NULL);
}

static void on_helper_done(struct subprocess_result *result, void *context)
{
    struct credentials_search *search = context;
    search->helper = NULL;
    AUTO(value_clear) struct value answer = {0};
    struct error err;
    if (result->exit_code != 0 && strstr(buf_text(&result->output), "credentials not found")) {
        search->done(search, NULL, NULL);
    } else if (subprocess_check(result, &err) < 0) {
        error_wrap(&err, "%s", search->helper_name);
        search->done(search, NULL, &err);
    } else if (json_decode(&type_value, buf_text(&result->output), result->output.len, 0, &answer, NULL) <
               0) {
        error_set(&err, "%s did not answer in JSON", search->helper_name);
        search->done(search, NULL, &err);
    } else if (text_equal(value_get_string(&answer, "Username"), "<token>")) {
        finish(search, NULL, NULL, value_get_string(&answer, "Secret"));
    } else {
        finish(search, value_get_string(&answer, "Username"), value_get_string(&answer, "Secret"), NULL);
    }
}

static void ask_helper(struct credentials_search *search, const char *helper)
{
    search->helper_name = text_format("docker-credential-%s", helper);
    struct subprocess_options options = {
        .argv = (const char *[]){search->helper_name, "get", NULL},
        .input = search->server,
        .input_len = strlen(search->server),
        .timeout = HELPER_TIMEOUT,
    };
    struct error err;
    struct subprocess *started = subprocess_start(&options, on_helper_done, search, &err);
    if (started)
        search->helper = started;
    else
        search->done(search, NULL, &err);
}

static const struct value *entry_for(const struct value *by_address, const char *registry)
{
    if (!by_address || by_address->kind != VALUE_OBJECT)
        return NULL;
    vec_each (member, &by_address->object) {
        AUTO(free_text) char *host = registry_of_address(member->key);
        if (text_equal_nocase(host, registry))
            return &member->value;
    }
    return NULL;
}

/* False for an entry that holds nothing, as `docker login` writes when a helper has the secret. */
static bool use_entry(struct credentials_search *search, const struct value *entry)
{
    const char *encoded = text_or_empty(value_get_string(entry, "auth"));
    const char *username = value_get_string(entry, "username"),
               *password = value_get_string(entry, "password");
    const char *token = value_get_string(entry, "identitytoken");
    AUTO(buf_clear) struct buf pair = {0};
    char *colon = base64_decode(encoded, strlen(encoded), &pair) && pair.len ? strchr(pair.data, ':') : NULL;
    if (colon) {
        *colon = '\0';
        username = pair.data;
        password = colon + 1;
    }
    if (text_is_empty(username) && text_is_empty(token))
        return false;
    finish(search, username, password, token);
    return true;
}

static int read_config(const char *path, struct value *config, struct error *err)
{
    AUTO(buf_clear) struct buf text = {0};
    if (text_is_empty(path))
        return 0;
    if (file_read(path, 1 << 20, &text, err) < 0)
        return error_wrap(err, "the node's Docker auth.config");
    /* The parser's complaint could quote a secret. */
    const char *json = text_or(text_after(buf_text(&text), "\xef\xbb\xbf"), buf_text(&text));
    if (json_decode(&type_value, json, strlen(json), 0, config, NULL) < 0)
        return error_set(err, "the node's Docker auth.config \"%s\" is not valid JSON", path);
    return 0;
}

void credentials_find(struct credentials_search *search, const char *registry,
                      const struct docker_auth *from_job)
{
    const char *server = text_equal(registry, "docker.io") ? "https://index.docker.io/v1/" : registry;
    search->server = text_dup(text_or(from_job->server_address, server));
    if (!text_is_empty(from_job->username) || !text_is_empty(from_job->password)) {
        finish(search, from_job->username, from_job->password, NULL);
        return;
    }
    const struct docker_plugin_auth *plugin = &driver_host.plugins.docker.auth;
    AUTO(value_clear) struct value config = {0};
    struct error err;
    if (read_config(plugin->config, &config, &err) < 0) {
        search->done(search, NULL, &err);
        return;
    }
    if (use_entry(search, entry_for(value_get(&config, "auths"), registry)))
        return;

    const struct value *named = entry_for(value_get(&config, "credHelpers"), registry);
    const char *helper = named && named->kind == VALUE_STRING
                             ? named->string
                             : text_or(value_get_string(&config, "credsStore"), plugin->helper);
    if (text_is_empty(helper))
        search->done(search, NULL, NULL);
    else
        ask_helper(search, helper);
}

void credentials_search_clear(struct credentials_search *search)
{
    subprocess_cancel(TAKE(search->helper));
    free(TAKE(search->helper_name));
    free(TAKE(search->server));
}
