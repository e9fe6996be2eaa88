/* http:// and https:// URLs, and the targets of requests. */
#pragma once

#include "net/http.h"

struct url {
    bool is_https;
    char *host; /* Without brackets. */
    uint16_t port;
    char *authority;   /* As written, without credentials: for the Host header. */
    char *credentials; /* "user:password", decoded, or NULL. */
    char *target;      /* Path and query, with whatever a request line cannot carry escaped. */
};

/* Errors are ERROR_INVALID, and do not quote the text, which may hold a password. */
int url_parse(const char *text, struct url *out, struct error *err);
/* Where a Location header leads from `base`. */
int url_follow(const struct url *base, const char *location, struct url *out, struct error *err);
/* Without credentials. */
char *url_text(const struct url *url);
/* Adds the URL's credentials as an Authorization header, unless there is one. */
void url_authorize(const struct url *url, struct http_pairs *headers);
void url_clear(struct url *url);

/* Adds the decoded parameters of a query, given without its "?". False on a broken escape. */
bool query_parse(const char *text, struct http_pairs *out);
