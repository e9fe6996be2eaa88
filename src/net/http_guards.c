/* Keeps web pages from using a visitor's browser against the API: by a cross-site request (Origin), or by
 * pointing their own name at this machine (Host). */
#include "net/http_connection.h"

#include "net/url.h"

static bool is_listed(const struct strlist *hosts, const char *name)
{
    vec_each (host, hosts)
        if (text_equal_nocase(*host, name))
            return true;
    return false;
}

static bool host_is_allowed(const struct strlist *allowed, const char *header)
{
    AUTO(free_text) char *name = NULL;
    if (!host_port_split(header, &name, &(uint16_t){0}))
        return false;
    return ip_parse(name, &(struct ip){0}) || text_equal_nocase(name, "localhost") ||
           is_listed(allowed, name) || is_listed(allowed, header) || is_listed(allowed, "*");
}

/* A listed name counts as ours, since a reverse proxy may rewrite Host. "*" does not. */
static bool origin_is_ours(const struct strlist *allowed, const char *origin, const char *host)
{
    AUTO(url_clear) struct url url = {0};
    return url_parse(origin, &url, NULL) == 0 &&
           (text_equal_nocase(url.authority, host) || is_listed(allowed, url.authority));
}

int server_check_guards(const struct http_server_options *options, const struct http_request *request,
                        struct error *err)
{
    const char *host = http_header(request, "Host");
    if (options->guard_host && !text_is_empty(host) && !host_is_allowed(options->allowed_hosts, host))
        return error_of_kind(err, ERROR_DENIED, "host \"%s\" is not allowed: add it to http_allowed_hosts",
                             host);

    bool is_write = request->method != METHOD_GET || http_header(request, "Upgrade");
    const char *origin = options->guard_origin && is_write ? http_header(request, "Origin") : NULL;
    if (origin && !origin_is_ours(options->allowed_hosts, origin, host))
        return error_of_kind(err, ERROR_DENIED, "a page from another site (Origin \"%s\") may not write here",
                             origin);
    return 0;
}
