#include "base/encoding.h"
#include "base/openssl_cleanup.h"
#include "fetch/fetch.h"

#include <openssl/evp.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"

enum {
    LIST_MAX_BYTES = 4 << 20,
    CHUNK_BYTES = 64 * 1024
};

static const struct {
    const char *name;
    size_t digits;
} algorithms[] = {{"md5", 32}, {"sha1", 40}, {"sha256", 64}, {"sha512", 128}};

static int add_digest(int fd, const char *algorithm, struct buf *out, struct error *err)
{
    AUTO(free_digest_context) EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!EVP_DigestInit_ex(context, EVP_get_digestbyname(algorithm), NULL))
        return error_set(err, "this machine's OpenSSL does not offer %s", algorithm);
    AUTO(free_memory) char *chunk = mem_alloc(CHUNK_BYTES, 1);
    ssize_t len;
    for (off_t at = 0; (len = pread(fd, chunk, CHUNK_BYTES, at)) > 0; at += len)
        EVP_DigestUpdate(context, chunk, (size_t)len);
    if (len < 0)
        return error_errno(err, "read the download");
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    EVP_DigestFinal_ex(context, digest, &size);
    buf_add_hex(out, digest, size);
    return 0;
}

/* "<algorithm>:<digits>", or the digits alone. */
static int verify(const char *checksum, int fd, struct error *err)
{
    const char *colon = strchr(checksum, ':');
    const char *digits = colon ? colon + 1 : checksum;
    AUTO(free_text) char *named = mem_dup(checksum, colon ? (size_t)(colon - checksum) : 0);
    for (size_t i = 0; i < ARRAY_LEN(algorithms); i++) {
        if (strlen(digits) != algorithms[i].digits ||
            (colon && !text_equal_nocase(named, algorithms[i].name)))
            continue;
        AUTO(buf_clear) struct buf actual = {0};
        if (add_digest(fd, algorithms[i].name, &actual, err) < 0)
            return -1;
        if (text_equal_nocase(actual.data, digits))
            return 0;
        return error_set(err, "checksums did not match: expected %s %s, got %s", algorithms[i].name, digits,
                         actual.data);
    }
    return error_set(
        err, "the checksum must be md5:, sha1:, sha256: or sha512: and its digits, or file: and a URL");
}

/* The digits in "<digits>  <name>", "<digits> *<name>", "SHA256 (<name>) = <digits>", or alone. */
static const char *digits_for(char *line, const char *wanted)
{
    const char *name = wanted;
    const char *digits = line;
    char *middle = strstr(line, ") = ");
    size_t len = strspn(line, HEX_DIGITS);
    if (middle && strchr(line, '(')) {
        *middle = 0;
        name = strchr(line, '(') ? strchr(line, '(') + 1 : "";
        digits = middle + strlen(") = ");
    } else if (line[len]) {
        name = line + len + strspn(line + len, " \t*");
        line[len] = 0;
    }
    name = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    return *digits && text_equal(name, wanted) ? digits : NULL;
}

static bool have_same_origin(const char *a, const char *b)
{
    const char *host = strstr(a, "://");
    size_t len =
        host ? (size_t)(host - a) + strlen("://") + strcspn(host + strlen("://"), "/") + 1 : SIZE_MAX;
    return strncmp(a, b, len) == 0;
}

static int verify_by_list(const struct artifact_source *source, const char *url, const struct strmap *headers,
                          int fd, struct error *err)
{
    AUTO(close_fd) int list = memfd_create("checksums", MFD_CLOEXEC);
    AUTO(buf_clear) struct buf text = {0};
    if (list < 0)
        return error_errno(err, "the list of checksums");
    if (fetch_http(url, have_same_origin(source->url, url) ? headers : &(struct strmap){0}, LIST_MAX_BYTES,
                   list, err) < 0 ||
        lseek(list, 0, SEEK_SET) < 0 || file_read_all(list, LIST_MAX_BYTES, &text, err) < 0)
        return error_wrap(err, "the list of checksums");
    const char *name = strrchr(source->shown, '/') + 1;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        const char *digits = digits_for(text_trim(line), name);
        if (digits)
            return verify(digits, fd, err);
    }
    return error_set(err, "the list of checksums has none for \"%s\"", name);
}

int fetch_verify(const struct artifact_source *source, const struct strmap *headers, int fd,
                 struct error *err)
{
    if (!source->checksum)
        return 0;
    const char *list = text_after(source->checksum, "file:");
    return list ? verify_by_list(source, list, headers, fd, err) : verify(source->checksum, fd, err);
}
