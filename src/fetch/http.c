#include "net/http.h"
#include "base/byte_size.h"
#include "base/clock.h"
#include "fetch/fetch.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

/* A task keeps few events, so the gaps between reports grow. */
#define FIRST_REPORT (2 * SECOND)
#define LONGEST_GAP (2 * MINUTE)

enum {
    REDIRECTS_MAX = 10,
    CONNECT_SECONDS = 30
};

DEFINE_CLEANUP(free_curl, CURL, curl_easy_cleanup)
DEFINE_CLEANUP(free_header_list, struct curl_slist, curl_slist_free_all)

struct transfer {
    int fd;
    uint64_t bytes, max_bytes;
    nanos report_at, gap;
    struct error *err;
    bool has_failed; /* `err` says how. */
};

static bool is_within_limit(struct transfer *transfer, uint64_t bytes)
{
    if (transfer->max_bytes == 0 || bytes <= transfer->max_bytes)
        return true;
    error_set(transfer->err, "it is larger than the limit of %s (the node's http_max_size)",
              byte_size_text(transfer->max_bytes).text);
    transfer->has_failed = true;
    return false;
}

static size_t on_data(char *data, UNUSED size_t one, size_t len, void *context)
{
    struct transfer *transfer = context;
    transfer->bytes += len;
    if (is_within_limit(transfer, transfer->bytes))
        transfer->has_failed = file_write_all(transfer->fd, data, len, transfer->err) < 0;
    return transfer->has_failed ? 0 : len;
}

static int on_progress(void *context, curl_off_t total, UNUSED curl_off_t so_far, UNUSED curl_off_t to_send,
                       UNUSED curl_off_t sent)
{
    struct transfer *transfer = context;
    if (clock_monotonic() >= transfer->report_at) {
        transfer->gap = MIN(transfer->gap * 2, LONGEST_GAP);
        transfer->report_at = clock_monotonic() + transfer->gap;
        printf("%s%s%s\n", byte_size_text(transfer->bytes).text, total > 0 ? " of " : " so far",
               total > 0 ? byte_size_text((uint64_t)total).text : "");
        fflush(stdout);
    }
    return transfer->bytes > 0 && !is_within_limit(transfer, (uint64_t)total);
}

static int list_headers(const struct strmap *headers, struct curl_slist **list, struct error *err)
{
    vec_each (header, headers) {
        if (!http_is_token(header->key) || strpbrk(text_or_empty(header->value), "\r\n"))
            return error_set(err, "the header \"%s\" has a name or a value that HTTP cannot carry",
                             header->key);
        /* To libcurl, "Name:" means that there is no such header, and "Name;" that it is empty. */
        AUTO(free_text)
        char *line = text_format("%s%s%s", header->key, text_is_empty(header->value) ? ";" : ": ",
                                 text_or_empty(header->value));
        *list = curl_slist_append(*list, line);
    }
    return 0;
}

static char *with_spaces_escaped(const char *url)
{
    struct buf out = {0};
    for (; *url; url++)
        buf_add(&out, *url == ' ' ? "%20" : url, *url == ' ' ? 3 : 1);
    return buf_take(&out);
}

/* The variables that name other authorities to Go, and so to Nomad. */
static void trust_as_configured(CURL *curl)
{
    if (getenv("SSL_CERT_FILE"))
        curl_easy_setopt(curl, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    if (getenv("SSL_CERT_DIR"))
        curl_easy_setopt(curl, CURLOPT_CAPATH, getenv("SSL_CERT_DIR"));
}

int fetch_http(const char *url, const struct strmap *headers, uint64_t max_bytes, int fd, struct error *err)
{
    AUTO(free_header_list) struct curl_slist *header_list = NULL;
    AUTO(free_curl) CURL *curl = curl_easy_init();
    if (!curl)
        return error_set(err, "libcurl cannot start");
    if (list_headers(headers, &header_list, err) < 0)
        return -1;
    char problem[CURL_ERROR_SIZE] = "";
    struct transfer transfer = {fd, 0, max_bytes, clock_monotonic() + FIRST_REPORT, FIRST_REPORT, err};
    AUTO(free_text) char *escaped = with_spaces_escaped(url);
    curl_easy_setopt(curl, CURLOPT_URL, escaped);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)REDIRECTS_MAX);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "muster/" MUSTER_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, header_list);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, problem);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    trust_as_configured(curl);

    CURLcode code = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (transfer.has_failed)
        return -1;
    if (code != CURLE_OK && code != CURLE_HTTP_RETURNED_ERROR)
        return error_set(err, "%s", text_or(problem, curl_easy_strerror(code)));
    return status / 100 == 2 ? 0 : error_set(err, "bad response code: %ld", status);
}
