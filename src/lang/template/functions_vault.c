/* Secrets from Vault, in the shapes that consul-template gives them. */
#include "base/json_writer.h"
#include "lang/template/library.h"
#include "lang/template/lookup.h"

#include <string.h>

static const struct shape auth_shape[] = {
    {"ClientToken", SHAPE_TEXT, .from = "client_token"},
    {"Accessor", SHAPE_TEXT, .from = "accessor"},
    {"Policies", SHAPE_STRINGS, .from = "policies"},
    {"Metadata", SHAPE_STRING_MAP, .from = "metadata"},
    {"LeaseDuration", SHAPE_INT, .from = "lease_duration"},
    {"Renewable", SHAPE_BOOL, .from = "renewable"},
    {0},
};

static const struct shape secret_shape[] = {
    {"RequestID", SHAPE_TEXT, .from = "request_id"},
    {"LeaseID", SHAPE_TEXT, .from = "lease_id"},
    {"LeaseDuration", SHAPE_INT, .from = "lease_duration"},
    {"Renewable", SHAPE_BOOL, .from = "renewable"},
    {"Data", SHAPE_AS_IT_IS, .from = "data"},
    {"Warnings", SHAPE_STRINGS, .from = "warnings"},
    {"Auth", SHAPE_RECORD, .from = "auth", .fields = auth_shape},
    {0},
};

static const struct shape certificate_shape[] = {
    {"Cert", SHAPE_TEXT, "data", "certificate"},
    {"Key", SHAPE_TEXT, "data", "private_key"},
    {"CA", SHAPE_TEXT, "data", "issuing_ca"},
    {"CAChain", SHAPE_STRINGS, "data", "ca_chain"},
    {"Data", SHAPE_AS_IT_IS},
    {0},
};

static const struct shape list_shape[] = {{"Keys", SHAPE_SORTED_STRINGS, "data", "keys"}, {0}};

/* Without the slashes around it. */
static const char *clean_path(struct render *r, const struct datum *given)
{
    char *path = text_trim(arena_text(r->arena, given->text, given->len));
    path += strspn(path, "/");
    for (size_t len = strlen(path); len > 0 && path[len - 1] == '/';)
        path[--len] = 0;
    if (!*path || strpbrk(path, "\r\n"))
        return render_fail(r, "needs a path, on one line");
    return path;
}

static bool add_parameters(struct render *r, struct args args, struct buf *subject)
{
    buf_add_char(subject, '\n');
    struct json_writer writer = {.out = subject};
    json_begin_object(&writer);
    for (size_t i = 1; i < args.count && render_allows(r, subject->len); i++) {
        char *key = arena_text(r->arena, args.at[i]->text, args.at[i]->len);
        char *value = lookup_cut(key, '=');
        if (!value && *key) {
            render_fail(r, "argument %zu is not of the form \"key=value\"", i + 1);
            return false;
        }
        if (value)
            json_string(json_key(&writer, text_trim(key)), text_trim(value));
    }
    json_end_object(&writer);
    return !r->failed;
}

/* Parameters may be secrets themselves, so the label has none. */
static const struct datum *ask(struct render *r, struct args args, enum query_source source, const char *kind,
                               bool writes)
{
    const char *path = clean_path(r, args.at[0]);
    AUTO(buf_clear) struct buf subject = {0};
    buf_add_text(&subject, text_or_empty(path));
    if (!path || (writes && !add_parameters(r, args, &subject)))
        return NULL;
    return lookup_ask(r, (struct template_query){source, subject.data, .label = lookup_label(r, kind, path)});
}

static const struct datum *run_secret(struct render *r, struct args args)
{
    bool writes = args.count > 1;
    const struct datum *answer = ask(r, args, QUERY_SECRET, writes ? "vault.write" : "vault.read", writes);
    if (!answer || datum_is_nil(answer))
        return answer;
    return shape_record(r, secret_shape, answer);
}

static const struct datum *run_secrets(struct render *r, struct args args)
{
    const struct datum *answer = ask(r, args, QUERY_SECRET_LIST, "vault.list", false);
    return answer ? datum_get(shape_record(r, list_shape, answer), "Keys") : NULL;
}

/* Each PEM ends with a newline, so that several can follow each other. */
static const struct datum *run_certificate(struct render *r, struct args args)
{
    const struct datum *answer = ask(r, args, QUERY_SECRET, "vault.pki", true);
    if (!answer || datum_is_nil(answer))
        return answer;
    struct datum *pems = shape_record(r, certificate_shape, answer);
    for (size_t i = 0; i < pems->len; i++) {
        const struct datum *pem = pems->members[i].value;
        if (pem->kind != DATUM_STRING || pem->len == 0)
            continue;
        AUTO(free_text) char *line = text_format("%s\n", pem->text);
        pems->members[i].value = datum_text(r->arena, line);
    }
    shape_set(pems, "Data", datum_copy(r->arena, pems)); /* Older templates say .Data.Cert. */
    return pems;
}

const struct template_function template_vault_functions[] = {
    {"secret", "ss*", run_secret},
    {"secrets", "s", run_secrets},
    {"pkiCert", "ss*", run_certificate},
    {0},
};
