#include "node/registry/mesh_answers.h"
#include "proxy/path_filter.h"
#include "unit/unit.h"

#include <nghttp2/nghttp2.h>
#include <string.h>

static struct buf borrowed(const char *text)
{
    return (struct buf){(char *)text, strlen(text)};
}

TEST(only_a_services_name_is_read)
{
    struct mesh_name name;
    assert_true(mesh_name_parse("spiffe://1234.consul/ns/default/dc/dc1/svc/my%2Dweb", &name));
    assert_string_equal(name.trust_domain, "1234.consul");
    assert_string_equal(name.datacenter, "dc1");
    assert_string_equal(name.service, "my-web");

    static const char *const others[] = {
        "spiffe://1234.consul",
        "spiffe://1234.consul/agent/client/dc/dc1/id/web",
        "spiffe://1234.consul/ns/other/dc/dc1/svc/web",
        "spiffe://1234.consul/ns/default/dc/dc1/svc/",
        "spiffe://1234.consul/ns/default/dc/dc1/svc/web/more",
        "spiffe://1234.consul/ns/default/dc/dc1/svc/web%00",
    };
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        assert_false(mesh_name_parse(others[i], &name));
}

TEST(an_intention_that_cannot_be_judged_denies)
{
    struct buf answer =
        borrowed("{\"api\": [{\"SourceName\": \"picky\", \"Action\": \"\", \"Permissions\": [{}]},"
                 "{\"SourceName\": \"signed\", \"Action\": \"allow\", \"JWT\": {}},"
                 "{\"SourceName\": \"web\", \"SourcePeer\": \"abroad\", \"Action\": \"deny\"},"
                 "{\"SourceName\": \"*\", \"SourceNS\": \"default\", \"Action\": \"allow\"}]}");
    struct mesh_intentions intentions = {0};
    assert_true(mesh_read_intentions(&answer, "api", &intentions));
    assert_true(intentions.are_known);
    assert_false(mesh_intentions_allow(&intentions, "picky"));
    assert_false(mesh_intentions_allow(&intentions, "signed"));
    assert_true(mesh_intentions_allow(&intentions, "web"));
    type_clear(&type_mesh_intentions, &intentions);
}

static void add_frame(struct buf *out, uint8_t type, uint8_t flags, const void *payload, size_t len)
{
    buf_add(out, (uint8_t[9]){0, (uint8_t)(len >> 8), (uint8_t)len, type, flags, 0, 0, 0, 1}, 9);
    buf_add(out, payload, len);
}

/* Its headers are split over two frames, and its body looks like one more. */
static void add_request(struct buf *out, nghttp2_hd_deflater *deflater, const char *name, const char *value)
{
    uint8_t block[256];
    nghttp2_nv header = {(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
    size_t len = (size_t)nghttp2_hd_deflate_hd(deflater, block, sizeof block, &header, 1);
    add_frame(out, NGHTTP2_HEADERS, 0, block, len / 2);
    add_frame(out, NGHTTP2_CONTINUATION, NGHTTP2_FLAG_END_HEADERS, block + len / 2, len - len / 2);
    add_frame(out, NGHTTP2_DATA, 0, (uint8_t[9]){0, 0, 0, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS}, 9);
}

/* Whether a connection that asks for an exposed path, and then sends that header, is let through. */
static bool admits(const char *name, const char *value, size_t piece)
{
    struct mesh_settings settings = {
        .paths = {&(struct registration_path){"/health", .listener_port = 1}, 1}};
    nghttp2_hd_deflater *deflater;
    assert_int_equal(nghttp2_hd_deflate_new(&deflater, 4096), 0);
    AUTO(buf_clear) struct buf sent = {0};
    buf_add_text(&sent, NGHTTP2_CLIENT_MAGIC);
    add_request(&sent, deflater, ":path", "/health");
    add_request(&sent, deflater, name, value);
    nghttp2_hd_deflate_del(deflater);

    struct path_filter *filter = path_filter_new(&settings, 1);
    bool is_admitted = true;
    for (size_t at = 0; is_admitted && at < sent.len; at += piece)
        is_admitted = path_filter_admits(filter, sent.data + at, MIN(piece, sent.len - at));
    path_filter_free(filter);
    return is_admitted;
}

TEST(http2_passes_for_exposed_paths_only_however_it_is_cut)
{
    for (size_t piece = 1; piece < 100; piece++) {
        assert_true(admits(":path", "/health?full", piece));
        assert_false(admits(":path", "/healthy", piece));
        assert_false(admits(":method", "CONNECT", piece));
    }
    struct path_filter *filter = path_filter_new(&(struct mesh_settings){0}, 1);
    assert_false(path_filter_admits(filter, "GET /\r\n\r\n", 9));
    path_filter_free(filter);
}
