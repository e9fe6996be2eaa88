/* The small notations. Each reads every input, and what is read and written must read the same again. */
#include "fuzz/fuzz.h"

#include "base/address.h"
#include "base/byte_size.h"
#include "base/encoding.h"
#include "base/zone.h"
#include "lang/hcl/timestamp.h"
#include "model/node.h"
#include "model/version_rule.h"
#include "net/url.h"
#include "node/drivers/docker/image_name.h"

#include <string.h>

static void read_times(const char *text)
{
    nanos first, second;
    if (duration_parse(text, &first) &&
        (!duration_parse(duration_text(first).text, &second) || first != second))
        abort();
    if (time_parse(text, &first) && (!time_parse(time_text(first).text, &second) || first != second))
        abort();

    struct timestamp timestamp;
    AUTO(buf_clear) struct buf written = {0};
    if (!timestamp_parse(text, &timestamp))
        return;
    timestamp_format(&timestamp, &written);
    if (!timestamp_parse(buf_text(&written), &timestamp))
        abort();
}

static void read_zone(const char *bytes, size_t size)
{
    AUTO(zone_clear) struct zone zone = {0};
    if (zone_parse(bytes, size, &zone))
        for (int64_t time = 0; time < 9000000000; time += 1000000007)
            if (zone_at(&zone, time).until <= time)
                abort();
}

static void read_addresses(const char *text)
{
    struct ip first, second;
    if (ip_parse(text, &first) && (!ip_parse(ip_text(&first).text, &second) || !ip_equal(&first, &second)))
        abort();
    struct cidr cidr;
    if (cidr_parse(text, &cidr) && !cidr_contains(&cidr, &cidr.ip))
        abort();
    AUTO(free_text) char *host = NULL;
    host_port_split(text, &host, &(uint16_t){0});

    struct port_ranges ranges = {0};
    if (port_ranges_parse(text, &ranges))
        vec_each (range, &ranges)
            if (range->first < 0 || range->first > range->last || range->last > UINT16_MAX)
                abort();
    vec_clear(&ranges);
}

static void read_encodings(const char *text)
{
    AUTO(buf_clear) struct buf bytes = {0}, encoded = {0}, again = {0};
    if (base64_decode(text, strlen(text), &bytes)) {
        buf_add_base64(&encoded, bytes.data, bytes.len);
        if (!base64_decode(encoded.data, encoded.len, &again) || !buf_equal(&bytes, &again))
            abort();
    }
    AUTO(http_pairs_clear) struct http_pairs query = {0};
    query_parse(text, &query);
}

static void read_versions(const char *text)
{
    const char *last_line = strrchr(text, '\n');
    AUTO(free_text) char *rule = last_line ? mem_dup(text, (size_t)(last_line - text)) : text_dup(text);
    for (enum version_style style = VERSION_LOOSE; style <= VERSION_SEMANTIC; style++)
        if (version_rule_allows(rule, last_line ? last_line + 1 : "1.2.3", style) &&
            !version_rule_is_valid(rule, style))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(free_text) char *text = mem_dup(data, size);
    read_times(text);
    read_zone((const char *)data, size);
    read_addresses(text);
    read_encodings(text);
    read_versions(text);
    byte_size_parse(text, &(uint64_t){0});
    AUTO(image_name_clear) struct image_name image = {0};
    image_name_parse(text, &image);
    free(registry_of_address(text));
    return 0;
}
