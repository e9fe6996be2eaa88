/* The proxy's counters, in Prometheus's text format. */
#include "proxy/mesh_tls.h"
#include "proxy/sidecar.h"

#include <inttypes.h>

static const struct series {
    const char *name, *type, *help; /* Rows with no type go on with the metric before them. */
    const char *label;
    size_t offset;
} all_series[] = {
#define AT(member) offsetof(struct traffic, member)
    {"connections_total", "counter", "Connections, by how they began.", ",result=\"carried\"", AT(carried)},
    {"connections_total", NULL, NULL, ",result=\"refused\"", AT(refused)},
    {"connections_total", NULL, NULL, ",result=\"failed\"", AT(failed)},
    {"open_connections", "gauge", "Connections that are open.", "", AT(open)},
    {"received_bytes_total", "counter", "Bytes from whoever connected.", "", AT(bytes_in)},
    {"sent_bytes_total", "counter", "Bytes back to whoever connected.", "", AT(bytes_out)},
#undef AT
};

static void add_heading(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP muster_proxy_%s %s\n# TYPE muster_proxy_%s %s\n", name, help, name, type);
}

static void add_sample(struct buf *out, const char *name, const struct door *door, const char *label,
                       uint64_t value)
{
    static const char *const listeners[] = {
        [LANE_INBOUND] = "inbound", [LANE_UPSTREAM] = "upstream", [LANE_HTTP2] = "exposed"};
    buf_printf(out, "muster_proxy_%s{listener=\"%s\",port=\"%u\",service=\"", name,
               listeners[door->lane.kind], door->lane.port);
    for (const char *at = text_or_empty(door->name); *at; at++) {
        if (*at == '"' || *at == '\\' || *at == '\n')
            buf_add_char(out, '\\');
        buf_add_char(out, *at == '\n' ? 'n' : *at);
    }
    buf_printf(out, "\"%s} %" PRIu64 "\n", label, value);
}

static void show_metrics(struct http_request *request, UNUSED void *context)
{
    AUTO(buf_clear) struct buf out = {0};
    for (const struct series *series = all_series; series < all_series + ARRAY_LEN(all_series); series++) {
        if (series->type)
            add_heading(&out, series->name, series->type, series->help);
        vec_each (door, sidecar_doors())
            if ((*door)->is_wanted && (*door)->kind != DOOR_METRICS)
                add_sample(
                    &out, series->name, *door, series->label,
                    *(const uint64_t *)(const void *)((const char *)&(*door)->lane.traffic + series->offset));
    }
    add_heading(&out, "upstream_instances", "gauge", "Healthy instances of an upstream.");
    vec_each (door, sidecar_doors())
        if ((*door)->lane.upstream)
            add_sample(&out, "upstream_instances", *door, "", (*door)->lane.upstream->instances.healthy.len);
    add_heading(&out, "certificate_expiry_seconds", "gauge", "When the certificate expires, since 1970.");
    buf_printf(&out, "muster_proxy_certificate_expiry_seconds %" PRId64 "\n", mesh_tls_expiry());
    http_reply(request, 200, "text/plain; version=0.0.4", out.data, out.len);
}

const struct route metrics_routes[] = {
    {METHOD_GET, "/metrics", 0, show_metrics},
    {0},
};
