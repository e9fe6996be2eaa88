#include "catalog/dns/message.h"

#include "catalog/dns/resolve.h"

#include <ldns/ldns.h>
#include <string.h>

enum {
    PLAIN_UDP_BYTES = 512,
    LARGEST_DATAGRAM = 65507,
    OFFERED_UDP_BYTES = 4096,
    SMALLEST_RECORD_BYTES = 16,
    SRV_PRIORITY = 1,
    ALIASES_MAX = 4,
    BAD_VERSION = 1, /* In the upper bits of the extended code. */
    /* In the header's third byte. */
    IS_REPLY = 0x80,
    OPCODE_AND_RECURSION = 0x79
};

DEFINE_CLEANUP(free_packet, ldns_pkt, ldns_pkt_free)
DEFINE_CLEANUP(free_name, ldns_rdf, ldns_rdf_deep_free)

/* False when a label holds a NUL, and so is no name of ours. */
static bool read_labels(const ldns_rdf *name, struct strlist *labels)
{
    const uint8_t *at = ldns_rdf_data(name);
    const uint8_t *end = at + ldns_rdf_size(name);
    for (; at<end && * at> 0 && at + 1 + *at <= end; at += 1 + *at) {
        if (memchr(at + 1, 0, *at))
            return false;
        vec_push(labels, text_lower(mem_dup(at + 1, *at)));
    }
    return true;
}

/* NULL for text that cannot be a name. It has no escapes, unlike what ldns reads. */
static ldns_rdf *name_of(const char *text)
{
    uint8_t wire[LDNS_MAX_DOMAINLEN];
    size_t size = 0;
    while (*text) {
        size_t len = strcspn(text, ".");
        if (len == 0 || len > LDNS_MAX_LABELLEN || size + len + 2 > sizeof wire)
            return NULL;
        wire[size++] = (uint8_t)len;
        memcpy(wire + size, text, len);
        size += len;
        text += len + (text[len] == '.');
    }
    wire[size++] = 0;
    return ldns_dname_new_frm_data((uint16_t)size, wire);
}

/* Takes `owner`. Nothing may be cached, since health changes at any time. */
static ldns_rr *new_record(ldns_rdf *owner, enum dns_type type)
{
    ldns_rr *record = ldns_rr_new();
    ldns_rr_set_owner(record, owner);
    ldns_rr_set_type(record, (ldns_rr_type)type);
    ldns_rr_set_ttl(record, 0);
    return record;
}

static ldns_rr *address_record(const ldns_rdf *owner, const struct ip *ip)
{
    bool is_v4 = ip->family == AF_INET;
    ldns_rr *record = new_record(ldns_rdf_clone(owner), is_v4 ? DNS_TYPE_A : DNS_TYPE_AAAA);
    ldns_rr_push_rdf(record, ldns_rdf_new_frm_data(is_v4 ? LDNS_RDF_TYPE_A : LDNS_RDF_TYPE_AAAA,
                                                   is_v4 ? 4 : 16, ip->bytes));
    return record;
}

static ldns_rr *text_record(const ldns_rdf *owner, const char *text)
{
    ldns_rr *record = new_record(ldns_rdf_clone(owner), DNS_TYPE_TXT);
    for (size_t len; (len = strnlen(text, UINT8_MAX)); text += len) {
        uint8_t piece[UINT8_MAX + 1] = {(uint8_t)len};
        memcpy(piece + 1, text, len);
        ldns_rr_push_rdf(record, ldns_rdf_new_frm_data(LDNS_RDF_TYPE_STR, len + 1, piece));
    }
    return record;
}

static ldns_rr *authority_record(const struct catalog *catalog)
{
    AUTO(free_text) char *server = text_format("ns.%s", catalog->domain);
    AUTO(free_text) char *mailbox = text_format("hostmaster.%s", catalog->domain);
    ldns_rr *record = new_record(name_of(catalog->domain), DNS_TYPE_SOA);
    ldns_rr_push_rdf(record, name_of(server));
    ldns_rr_push_rdf(record, name_of(mailbox));
    /* The serial; refresh, retry and expiry; and for how long an absence may be cached. */
    const uint32_t numbers[] = {(uint32_t)replica_index(catalog->replica), 3600, 600, 86400, 0};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        ldns_rr_push_rdf(record, ldns_native2rdf_int32(LDNS_RDF_TYPE_INT32, numbers[i]));
    return record;
}

/* What one reply is made of. */
struct reply {
    const struct dns_responder *responder;
    const ldns_pkt *query;
    const ldns_rr *question; /* NULL when there is not exactly one. */
    ldns_pkt_rcode code;
    bool is_authoritative, needs_authority;
    struct dns_records records;
};

static void add_pointing_record(ldns_pkt *packet, const ldns_rdf *owner, const struct dns_record *given,
                                struct dict *explained)
{
    ldns_rdf *target = name_of(text_or_empty(given->text));
    if (!target)
        return;
    ldns_rr *record = new_record(ldns_rdf_clone(owner), given->type);
    const uint16_t numbers[] = {SRV_PRIORITY, given->weight, given->port};
    for (size_t i = 0; given->type == DNS_TYPE_SRV && i < ARRAY_LEN(numbers); i++)
        ldns_rr_push_rdf(record, ldns_native2rdf_int16(LDNS_RDF_TYPE_INT16, numbers[i]));
    ldns_rr_push_rdf(record, target);
    ldns_pkt_push_rr(packet, LDNS_SECTION_ANSWER, record);
    if (given->ip.family != AF_UNSPEC && !dict_put(explained, given->text, record))
        ldns_pkt_push_rr(packet, LDNS_SECTION_ADDITIONAL, address_record(target, &given->ip));
}

static void add_records(ldns_pkt *packet, const struct reply *reply, size_t count)
{
    AUTO(free_name) ldns_rdf *owner = ldns_rdf_clone(ldns_rr_owner(reply->question));
    AUTO(dict_clear) struct dict explained = {0};
    for (size_t i = 0; i < count; i++) {
        const struct dns_record *record = &reply->records.items[i];
        if (record->type == DNS_TYPE_A || record->type == DNS_TYPE_AAAA)
            ldns_pkt_push_rr(packet, LDNS_SECTION_ANSWER, address_record(owner, &record->ip));
        else if (record->type == DNS_TYPE_TXT)
            ldns_pkt_push_rr(packet, LDNS_SECTION_ANSWER, text_record(owner, record->text));
        else if (record->type == DNS_TYPE_SOA)
            ldns_pkt_push_rr(packet, LDNS_SECTION_ANSWER, authority_record(reply->responder->catalog));
        else
            add_pointing_record(packet, owner, record, &explained);
        if (record->type == DNS_TYPE_CNAME && i + 1 < count) { /* What follows is its target's. */
            ldns_rdf_deep_free(owner);
            owner = name_of(record->text);
        }
    }
    if (reply->needs_authority)
        ldns_pkt_push_rr(packet, LDNS_SECTION_AUTHORITY, authority_record(reply->responder->catalog));
}

/* Replaces `out` with the reply, holding only its first `count` records. */
static void encode(const struct reply *reply, size_t count, ldns_buffer *out)
{
    const ldns_pkt *query = reply->query;
    AUTO(free_packet) ldns_pkt *packet = ldns_pkt_new();
    ldns_pkt_set_id(packet, ldns_pkt_id(query));
    ldns_pkt_set_opcode(packet, ldns_pkt_get_opcode(query));
    ldns_pkt_set_qr(packet, true);
    ldns_pkt_set_rd(packet, ldns_pkt_rd(query));
    ldns_pkt_set_cd(packet, ldns_pkt_cd(query));
    ldns_pkt_set_ra(packet, reply->responder->has_recursors);
    ldns_pkt_set_aa(packet, reply->is_authoritative);
    ldns_pkt_set_tc(packet, count < reply->records.len);
    ldns_pkt_set_rcode(packet, (uint8_t)reply->code);
    if (ldns_pkt_edns(query))
        ldns_pkt_set_edns_udp_size(packet, OFFERED_UDP_BYTES);
    if (ldns_pkt_edns_version(query) > 0)
        ldns_pkt_set_edns_extended_rcode(packet, BAD_VERSION);
    if (reply->question) {
        ldns_pkt_push_rr(packet, LDNS_SECTION_QUESTION, ldns_rr_clone(reply->question));
        add_records(packet, reply, count);
    }
    ldns_buffer_clear(out);
    ldns_pkt2buffer_wire(out, packet);
}

/* As many records as fit, each with its target's address. They are shuffled, so any are as good as others.
 * Returns their number. */
static size_t encode_within(const struct reply *reply, size_t room, struct buf *out)
{
    ldns_buffer *wire = ldns_buffer_new(PLAIN_UDP_BYTES);
    size_t count = MIN(reply->records.len, room / SMALLEST_RECORD_BYTES);
    for (encode(reply, count, wire); count > 0 && ldns_buffer_position(wire) > room;
         encode(reply, count, wire))
        count = count * room / ldns_buffer_position(wire);
    buf_add(out, ldns_buffer_begin(wire), ldns_buffer_position(wire));
    ldns_buffer_free(wire);
    return count;
}

/* Stub resolvers take a CNAME without its target's addresses to mean that there are none. */
static enum dns_action follow_aliases(struct dns_responder *responder, struct reply *reply)
{
    struct dns_records *records = &reply->records;
    unsigned type = ldns_rr_get_type(reply->question);
    if (type != DNS_TYPE_A && type != DNS_TYPE_AAAA)
        return DNS_REPLY;
    for (size_t at = 0; at < records->len && records->items[at].type == DNS_TYPE_CNAME; at++) {
        if (at == ALIASES_MAX) {
            dns_records_clear(records);
            reply->code = LDNS_RCODE_SERVFAIL;
            break;
        }
        AUTO(free_name) ldns_rdf *target = name_of(records->items[at].text);
        AUTO(strlist_clear) struct strlist labels = {0};
        if (!target || !read_labels(target, &labels))
            break;
        AUTO(dns_name_clear) struct dns_name name = dns_name_read(&labels, &responder->domain);
        AUTO(free_vec) struct dns_records found = {0};
        if (dns_resolve(responder->catalog, &name, type, &responder->random, &found) == DNS_NOT_OURS)
            return responder->has_recursors ? DNS_FOLLOW : DNS_REPLY;
        vec_each (record, &found)
            vec_push(records, *record);
    }
    return DNS_REPLY;
}

static enum dns_action look_up(struct dns_responder *responder, struct reply *reply)
{
    AUTO(strlist_clear) struct strlist labels = {0};
    if (!read_labels(ldns_rr_owner(reply->question), &labels)) {
        reply->code = LDNS_RCODE_REFUSED;
        return DNS_REPLY;
    }
    AUTO(dns_name_clear) struct dns_name name = dns_name_read(&labels, &responder->domain);
    enum dns_outcome outcome = dns_resolve(responder->catalog, &name, ldns_rr_get_type(reply->question),
                                           &responder->random, &reply->records);
    if (outcome == DNS_NOT_OURS || outcome == DNS_CANNOT_TELL) {
        reply->code = LDNS_RCODE_SERVFAIL;
        return outcome == DNS_NOT_OURS && responder->has_recursors ? DNS_FORWARD : DNS_REPLY;
    }
    reply->code = outcome == DNS_FOUND ? LDNS_RCODE_NOERROR : LDNS_RCODE_NXDOMAIN;
    reply->is_authoritative = true;
    reply->needs_authority = reply->records.len == 0 && name.subject != DNS_REVERSE;
    return follow_aliases(responder, reply);
}

static enum dns_action decide(struct dns_responder *responder, struct reply *reply)
{
    const ldns_rr *question = reply->question;
    if (ldns_pkt_get_opcode(reply->query) != LDNS_PACKET_QUERY)
        reply->code = LDNS_RCODE_NOTIMPL;
    else if (!question)
        reply->code = LDNS_RCODE_FORMERR;
    else if ((ldns_rr_get_class(question) != LDNS_RR_CLASS_IN &&
              ldns_rr_get_class(question) != LDNS_RR_CLASS_ANY) ||
             ldns_rr_get_type(question) == LDNS_RR_TYPE_AXFR ||
             ldns_rr_get_type(question) == LDNS_RR_TYPE_IXFR)
        reply->code = LDNS_RCODE_REFUSED;
    else if (ldns_pkt_edns_version(reply->query) == 0)
        return look_up(responder, reply);
    return DNS_REPLY;
}

/* A query has one question, and at most the records for EDNS and a signature. */
static bool has_plain_counts(const uint8_t *header)
{
    return LDNS_QDCOUNT(header) <= 1 &&
           LDNS_ANCOUNT(header) + LDNS_NSCOUNT(header) + LDNS_ARCOUNT(header) <= 3;
}

static size_t room_for_reply(const ldns_pkt *query, bool over_tcp)
{
    size_t offered = MAX(ldns_pkt_edns_udp_size(query), PLAIN_UDP_BYTES);
    return over_tcp ? DNS_MESSAGE_MAX_BYTES : MIN(offered, LARGEST_DATAGRAM);
}

enum dns_action dns_respond(struct dns_responder *responder, const void *query, size_t len, bool over_tcp,
                            struct buf *reply)
{
    const uint8_t *bytes = query;
    if (len < DNS_HEADER_BYTES || bytes[2] & IS_REPLY)
        return DNS_IGNORE;
    AUTO(free_packet) ldns_pkt *packet = NULL;
    if (!has_plain_counts(bytes) || ldns_wire2pkt(&packet, bytes, len) != LDNS_STATUS_OK) {
        const uint8_t header[DNS_HEADER_BYTES] = {
            bytes[0], bytes[1], IS_REPLY | (bytes[2] & OPCODE_AND_RECURSION), LDNS_RCODE_FORMERR};
        buf_add(reply, header, sizeof header);
        return DNS_REPLY;
    }
    struct reply parts = {responder, packet, ldns_rr_list_rr(ldns_pkt_question(packet), 0)};
    enum dns_action action = decide(responder, &parts);
    size_t count = encode_within(&parts, room_for_reply(packet, over_tcp), reply);
    if (count < parts.records.len)
        action = DNS_REPLY;
    dns_records_clear(&parts.records);
    return action;
}

static ldns_pkt *packet_of(const struct buf *message)
{
    ldns_pkt *packet = NULL;
    return ldns_wire2pkt(&packet, (const uint8_t *)message->data, message->len) == LDNS_STATUS_OK ? packet
                                                                                                  : NULL;
}

static void buf_add_packet(struct buf *out, const ldns_pkt *packet)
{
    ldns_buffer *wire = ldns_buffer_new(PLAIN_UDP_BYTES);
    ldns_pkt2buffer_wire(wire, packet);
    buf_add(out, ldns_buffer_begin(wire), ldns_buffer_position(wire));
    ldns_buffer_free(wire);
}

void dns_ask_for_target(const struct buf *reply, struct buf *onward)
{
    AUTO(free_packet) ldns_pkt *ours = packet_of(reply);
    const ldns_rr *alias = ldns_rr_list_rr(ldns_pkt_answer(ours), ldns_pkt_ancount(ours) - 1U);
    ldns_rr_type type = ldns_rr_get_type(ldns_rr_list_rr(ldns_pkt_question(ours), 0));
    AUTO(free_packet)
    ldns_pkt *query =
        ldns_pkt_query_new(ldns_rdf_clone(ldns_rr_rdf(alias, 0)), type, LDNS_RR_CLASS_IN, LDNS_RD);
    ldns_pkt_set_edns_udp_size(query, ldns_pkt_edns_udp_size(ours));
    buf_add_packet(onward, query);
}

void dns_add_target(const struct buf *query, bool over_tcp, const struct buf *found, struct buf *reply)
{
    AUTO(free_packet) ldns_pkt *asked = packet_of(query);
    AUTO(free_packet) ldns_pkt *ours = packet_of(reply);
    AUTO(free_packet) ldns_pkt *theirs = packet_of(found);
    if (!theirs)
        return;
    for (size_t i = 0; i < ldns_pkt_ancount(theirs); i++)
        ldns_pkt_push_rr(ours, LDNS_SECTION_ANSWER,
                         ldns_rr_clone(ldns_rr_list_rr(ldns_pkt_answer(theirs), i)));
    AUTO(buf_clear) struct buf whole = {0};
    buf_add_packet(&whole, ours);
    if (ldns_pkt_tc(theirs) || whole.len > room_for_reply(asked, over_tcp)) {
        LDNS_TC_SET((uint8_t *)reply->data);
        return;
    }
    buf_truncate(reply, 0);
    buf_add(reply, whole.data, whole.len);
}
