#include "catalog/dns/name.h"

#include "base/buf.h"
#include "base/encoding.h"

#include <string.h>

void dns_name_clear(struct dns_name *name)
{
    free(name->name);
    free(name->tag);
    free(name->datacenter);
}

static char *join(char **labels, size_t count)
{
    return count ? strlist_join(&(struct strlist){labels, count}, ".") : NULL;
}

static bool read_hex_address(const char *digits, struct ip *ip)
{
    size_t len = strlen(digits);
    if (len != 8 && len != 32)
        return false;
    *ip = (struct ip){.family = len == 8 ? AF_INET : AF_INET6};
    for (size_t i = 0; i < len; i++) {
        int digit = hex_digit_value(digits[i]);
        if (digit < 0)
            return false;
        ip->bytes[i / 2] = (uint8_t)(ip->bytes[i / 2] << 4 | digit);
    }
    return true;
}

static bool read_reverse(const struct strlist *labels, struct ip *ip)
{
    size_t count = labels->len - 2;
    bool is_v4 = labels->len == 6 && text_equal(labels->items[count], "in-addr");
    bool is_v6 = labels->len == 34 && text_equal(labels->items[count], "ip6");
    if ((!is_v4 && !is_v6) || !text_equal(labels->items[count + 1], "arpa"))
        return false;
    AUTO(buf_clear) struct buf text = {0};
    while (count-- > 0)
        buf_printf(&text, "%s%s", labels->items[count], is_v4 && count > 0 ? "." : "");
    return is_v4 ? ip_parse(text.data, ip) : text.len == 32 && read_hex_address(text.data, ip);
}

static enum dns_subject subject_of(const char *label)
{
    if (text_equal(label, "service"))
        return DNS_SERVICE;
    if (text_equal(label, "connect"))
        return DNS_CONNECT;
    if (text_equal(label, "node"))
        return DNS_NODE;
    return text_equal(label, "addr") ? DNS_ADDRESS : DNS_NOTHING;
}

/* RFC 2782. */
static bool starts_with_underscores(char **labels, size_t count)
{
    return count >= 2 && labels[0][0] == '_' && labels[1][0] == '_';
}

/* `labels` are those before the one that gave the subject. */
static void read_subject(char **labels, size_t count, struct dns_name *out)
{
    if (count == 0 || (count == 1 && text_equal(labels[0], "_tcp"))) {
        out->subject = DNS_BRANCH;
    } else if (out->subject == DNS_SERVICE && count == 2 && starts_with_underscores(labels, count)) {
        out->name = text_dup(labels[0] + 1);
        out->tag = text_equal(labels[1], "_tcp") ? NULL : text_dup(labels[1] + 1);
    } else if (out->subject == DNS_SERVICE) {
        out->name = text_dup(labels[count - 1]);
        out->tag = join(labels, count - 1);
    } else if (out->subject == DNS_ADDRESS) {
        out->subject = count == 1 && read_hex_address(labels[0], &out->ip) ? DNS_ADDRESS : DNS_NOTHING;
    } else {
        out->name = join(labels, count);
    }
}

static struct dns_name read_inside(char **labels, size_t count)
{
    if (count == 0)
        return (struct dns_name){DNS_APEX};
    struct dns_name name = {subject_of(labels[count - 1])};
    size_t before = count - 1;
    if (name.subject == DNS_NOTHING && count >= 2 && subject_of(labels[count - 2]) != DNS_NOTHING) {
        name.subject = subject_of(labels[--before]);
        name.datacenter = text_dup(labels[count - 1]);
    } else if (name.subject == DNS_NOTHING && count <= 3 && starts_with_underscores(labels, count)) {
        name.subject = DNS_SERVICE;
        name.datacenter = count == 3 ? text_dup(labels[2]) : NULL;
        before = 2;
    } else if (name.subject == DNS_NOTHING) {
        name.datacenter = count == 1 ? text_dup(labels[0]) : NULL;
        return name;
    }
    read_subject(labels, before, &name);
    return name;
}

struct dns_name dns_name_read(const struct strlist *labels, const struct strlist *domain)
{
    size_t count = labels->len - domain->len;
    if (labels->len >= domain->len &&
        strlist_equal(&(struct strlist){labels->items + count, domain->len}, domain))
        return read_inside(labels->items, count);
    struct dns_name name = {0};
    if (read_reverse(labels, &name.ip))
        name.subject = DNS_REVERSE;
    return name;
}
