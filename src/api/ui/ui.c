#include "api/ui/ui.h"

#include "api/ui/files.h"
#include "catalog/catalog.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Only the page's own files run or style it, it talks only to its agent, and no text can become markup. */
#define CONTENT_SECURITY_POLICY                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "                                 \
    "require-trusted-types-for 'script'; trusted-types 'none'"

#define AT(member) offsetof(struct ui_label, member)
static const struct field label_fields[] = {
    {"Text", "text", &type_string, AT(text)},
    {"BackgroundColor", "background_color", &type_string, AT(background_color)},
    {"TextColor", "text_color", &type_string, AT(text_color)},
    {0},
};
#undef AT
static const struct type type_label = STRUCT_TYPE(struct ui_label, label_fields);

static const struct field link_fields[] = {
    {"BaseUIURL", "ui_url", &type_string, offsetof(struct ui_link, url)},
    {0},
};
static const struct type type_link = STRUCT_TYPE(struct ui_link, link_fields);

#define AT(member) offsetof(struct ui_config, member)
static const struct field config_fields[] = {
    {"Enabled", "enabled", &type_bool, AT(enabled), .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"Label", "label", &type_label, AT(label), .flags = FIELD_BLOCK},
    {"Consul", "consul", &type_link, AT(consul), .flags = FIELD_BLOCK},
    {0},
};
#undef AT
const struct type type_ui_config = STRUCT_TYPE_WITH_UNSET(struct ui_config, config_fields);

static const struct ui_file *find_file(const char *path)
{
    for (const struct ui_file *file = ui_files; file->path; file++)
        if (text_equal(file->path, path))
            return file;
    return NULL;
}

static void send_file(struct http_request *request, const char *path)
{
    const struct ui_file *file = find_file(path);
    if (!file) {
        http_reply_text(request, 404, "the web page has no such file");
        return;
    }
    http_set_header(request, "ETag", file->etag);
    if (strstr(text_or_empty(http_header(request, "If-None-Match")), file->etag))
        http_reply(request, 304, NULL, NULL, 0);
    else
        http_reply(request, 200, file->content_type, file->data, file->len);
}

/* A browser may keep these for ever, since another edition has other addresses. But during an upgrade it may
 * have the address from another agent behind the same proxy. */
static void serve_asset_of_edition(struct http_request *request, const char *edition, const char *path)
{
    if (text_starts_with(edition, ui_edition) && find_file(path))
        http_set_header(request, "Cache-Control", "max-age=31536000, immutable");
    send_file(request, path);
}

static void serve_asset(struct http_request *request, UNUSED void *api)
{
    const char *path = http_param(request, "path"), *slash = strchr(path, '/');
    if (*path == '@' && slash)
        serve_asset_of_edition(request, path + 1, slash + 1);
    else
        send_file(request, path);
}

/* Every address of the page is the same document, which reads the address itself. */
static void serve_page(struct http_request *request, UNUSED void *api)
{
    send_file(request, "index.html");
}

/* What the page has to know before anyone has signed in. */
static void serve_settings(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    struct buf body = {0};
    struct json_writer json = {.out = &body};
    json_begin_object(&json);
    json_write_only(&json, &type_ui_config, api->ui, "Label", "Consul");
    json_bool(json_key(&json, "HasACLs"), api->guard != NULL);
    json_bool(json_key(&json, "UsesConsul"), api->catalog->uses_consul);
    json_end_object(&json);
    http_reply_json_buf(request, 200, &body);
}

static void lead_to_page(struct http_request *request, UNUSED void *api)
{
    AUTO(free_text) char *location = text_format("/ui/%s", text_or_empty(strchr(request->target, '?')));
    http_set_header(request, "Location", location);
    http_reply(request, 307, NULL, NULL, 0);
}

static const struct route routes[] = {
    {METHOD_GET, "/", MAY_ANYONE, lead_to_page},
    {METHOD_GET, "/ui", MAY_ANYONE, lead_to_page},
    {METHOD_GET, "/ui/*address", MAY_ANYONE, serve_page},
    {METHOD_GET, "/ui/assets/*path", MAY_ANYONE, serve_asset},
    {METHOD_GET, "/ui/assets/settings.json", MAY_ANYONE, serve_settings},
    {0},
};

static bool admit(struct http_request *request, void *context)
{
    const struct nomad_api *api = context;
    if (!api->ui->enabled) {
        http_reply_text(request, 404, "the web page is turned off on this agent: ui { enabled = false }");
        return false;
    }
    http_set_header(request, "Content-Security-Policy", CONTENT_SECURITY_POLICY);
    http_set_header(request, "X-Content-Type-Options", "nosniff");
    http_set_header(request, "Referrer-Policy", "strict-origin"); /* An address may hold a token. */
    http_set_header(request, "Cache-Control", "no-cache"); /* So that an upgrade shows at the next load. */
    return true;
}

/* The kernel maps 64 KiB around each page that is read, but not beyond that page's mapping. Advice that their
 * neighbours lack gives the files a mapping of their own. */
static void keep_files_out_of_memory(void)
{
    size_t page = (size_t)getpagesize(), before = -(uintptr_t)ui_bytes % page;
    void *start = (void *)(ui_bytes + before);
    size_t len = (ui_bytes_len - before) / page * page;
    if (madvise(start, len, MADV_DONTDUMP) == 0)
        madvise(start, len, MADV_DONTNEED);
}

void ui_mount(struct http_server *http, struct nomad_api *api)
{
    keep_files_out_of_memory();
    http_server_mount(http, &(struct mount){routes, api, admit, api});
}
