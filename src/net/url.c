#include "net/url.h"

#include "base/address.h"
#include "base/encoding.h"

#include <string.h>
#include <strings.h>

void url_clear(struct url *url)
{
    free(url->host);
    free(url->authority);
    free(url->credentials);
    free(url->target);
    *url = (struct url){0};
}

static bool is_visible_ascii(char byte)
{
    return byte > ' ' && byte < 0x7f;
}

static char *escape_target(const char *text)
{
    struct buf target = {0};
    if (*text != '/')
        buf_add_char(&target, '/');
    for (; *text && *text != '#'; text++) {
        if (is_visible_ascii(*text))
            buf_add_char(&target, *text);
        else
            buf_printf(&target, "%%%02X", (unsigned char)*text);
    }
    return buf_take(&target);
}

static char *unescaped(const char *text, size_t len, bool in_query)
{
    AUTO(buf_clear) struct buf plain = {0};
    return url_unescape(text, len, in_query, &plain) ? buf_take(&plain) : NULL;
}

static int parse_authority(const char *text, size_t len, struct url *url, struct error *err)
{
    const char *at_sign = memrchr(text, '@', len);
    const char *host = at_sign ? at_sign + 1 : text;
    if (at_sign && !(url->credentials = unescaped(text, (size_t)(at_sign - text), false)))
        return error_of_kind(err, ERROR_INVALID, "the credentials have a broken %% escape");

    url->authority = mem_dup(host, len - (size_t)(host - text));
    url->port = url->is_https ? 443 : 80;
    bool visible = true;
    for (const char *at = url->authority; *at; at++)
        visible &= is_visible_ascii(*at);
    if (!visible || !host_port_split(url->authority, &url->host, &url->port) || !*url->host)
        return error_of_kind(err, ERROR_INVALID, "expected a host, and perhaps a port up to 65535");
    return 0;
}

int url_parse(const char *text, struct url *out, struct error *err)
{
    struct url url = {.is_https = text && strncasecmp(text, "https://", 8) == 0};
    if (!text || (!url.is_https && strncasecmp(text, "http://", 7) != 0))
        return error_of_kind(err, ERROR_INVALID, "expected it to start with http:// or https://");
    const char *authority = text + (url.is_https ? 8 : 7);
    size_t len = strcspn(authority, "/?#");
    if (parse_authority(authority, len, &url, err) < 0) {
        url_clear(&url);
        return -1;
    }
    url.target = escape_target(authority + len);
    *out = url;
    return 0;
}

static void remove_dot_segments(char **target)
{
    size_t path_len = strcspn(*target, "?");
    AUTO(free_text) char *path = mem_dup(*target + 1, path_len - 1);
    AUTO(strlist_clear) struct strlist segments = {0}, kept = {0};
    strlist_split(&segments, path, '/');
    vec_each (segment, &segments) {
        bool up = text_equal(*segment, "..");
        if (up && kept.len > 0)
            free(kept.items[--kept.len]);
        if (!up && !text_equal(*segment, "."))
            strlist_add(&kept, *segment);
        else if (segment == segments.items + segments.len - 1)
            strlist_add(&kept, "");
    }
    AUTO(free_text) char *joined = strlist_join(&kept, "/");
    text_replace(target, text_format("/%s%s", joined, *target + path_len));
}

static char *absolute_location(const struct url *base, const char *location)
{
    const char *scheme = base->is_https ? "https" : "http";
    if (location[strcspn(location, ":/?#")] == ':')
        return text_dup(location);
    if (text_starts_with(location, "//"))
        return text_format("%s:%s", scheme, location);

    size_t kept = strcspn(base->target, "?");
    if (*location == '/')
        kept = 0;
    else if (*location != '?' && *location != '#')
        kept = (size_t)((char *)memrchr(base->target, '/', kept) + 1 - base->target);
    return text_format("%s://%s%.*s%s", scheme, base->authority, (int)kept, base->target, location);
}

int url_follow(const struct url *base, const char *location, struct url *out, struct error *err)
{
    AUTO(free_text) char *text = absolute_location(base, location);
    if (url_parse(text, out, err) < 0)
        return -1;
    remove_dot_segments(&out->target);
    return 0;
}

char *url_text(const struct url *url)
{
    return text_format("%s://%s%s", url->is_https ? "https" : "http", url->authority, url->target);
}

void url_authorize(const struct url *url, struct http_pairs *headers)
{
    if (url->credentials && !http_headers_get(headers, "Authorization"))
        http_pairs_add_credentials(headers, url->credentials);
}

bool query_parse(const char *text, struct http_pairs *out)
{
    for (size_t len; *(text += strspn(text, "&")); text += len) {
        len = strcspn(text, "&");
        size_t name_len = strcspn(text, "=&");
        size_t value_at = MIN(name_len + 1, len);
        AUTO(free_text) char *name = unescaped(text, name_len, true);
        AUTO(free_text) char *value = unescaped(text + value_at, len - value_at, true);
        if (!name || !value)
            return false;
        vec_push(out, (struct http_pair){TAKE(name), TAKE(value)});
    }
    return true;
}
