/* The mesh's writes: its certificate authority, and intentions. */
#include "catalog/decide.h"

#include "base/encoding.h"
#include "catalog/connect/certificates.h"
#include "store/keyring.h"

#include <string.h>

#define ROOT_LIFETIME (3653 * (24 * HOUR))
/* For machines whose clocks are behind. */
#define BACKDATING MINUTE

static char *purpose_of(const char *root_id)
{
    return text_format("%s/%s", ca_keys_table.name, root_id);
}

static const struct ca_root *create_root(struct decision *decision, struct error *err)
{
    const char *cluster_id = decision->fresh_id.text;
    AUTO(key_pair_clear) struct key_pair keys = {0};
    if (key_pair_generate(&keys, err) < 0)
        return NULL;
    AUTO(free_text) char *name = text_format("muster CA %.8s", cluster_id);
    AUTO(free_text) char *uri = text_format("spiffe://%s.consul", cluster_id);
    struct certificate_order order = {
        .public_key = keys.public_key,
        .common_name = name,
        .uri = uri,
        .not_before = decision->wall_time - BACKDATING,
        .not_after = decision->wall_time + ROOT_LIFETIME,
        .issuer_key = keys.private_key,
    };
    AUTO(free_text) char *certificate = certificate_issue(&order, err);
    AUTO(certificate_facts_clear) struct certificate_facts facts = {0};
    if (!certificate || certificate_read(certificate, &facts, err) < 0)
        return NULL;

    struct ca_root *root = record_new(&type_ca_root);
    *root = (struct ca_root){
        .record = root->record,
        .id = TAKE(facts.fingerprint),
        .name = TAKE(name),
        .signing_key_id = TAKE(facts.key_id),
        .cluster_id = text_dup(cluster_id),
        .serial = facts.serial,
        .not_before = facts.not_before,
        .not_after = facts.not_after,
        .certificate = TAKE(certificate),
        .active = true,
    };
    struct ca_key *key = record_new(&type_ca_key);
    key->root_id = text_dup(root->id);
    AUTO(free_text) char *purpose = purpose_of(root->id);
    keyring_seal(decision->authority->keyring, purpose, keys.private_key, strlen(keys.private_key),
                 &key->sealed);
    batch_put(&decision->batch, &ca_roots_table, root);
    batch_put(&decision->batch, &ca_keys_table, key);
    return root;
}

static const struct ca_root *require_root(struct decision *decision, struct error *err)
{
    const struct ca_root *root = ca_active_root(decision->batch.base);
    return root ? root : create_root(decision, err);
}

int decide_create_root(struct decision *decision, UNUSED const struct catalog_write *write, struct error *err)
{
    return require_root(decision, err) ? 0 : -1;
}

static char *unseal_key(const struct decision *decision, const struct ca_root *root, struct error *err)
{
    const struct ca_key *key = batch_get(&decision->batch, &ca_keys_table, KEY(root->id));
    AUTO(free_text) char *purpose = purpose_of(root->id);
    AUTO(buf_clear) struct buf text = {0};
    if (!key)
        error_set(err, "the certificate authority's key is missing from the store");
    else if (keyring_unseal(decision->authority->keyring, purpose, &key->sealed, &text, err) == 0)
        return buf_take(&text);
    return NULL;
}

int decide_sign_leaf(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    const struct catalog_node *node = batch_get(&decision->batch, &catalog_nodes_table, KEY(write->node_id));
    if (!node)
        return error_of_kind(err, ERROR_UNAVAILABLE, "this agent has not joined the cluster yet");
    if (text_is_empty(write->id))
        return error_of_kind(err, ERROR_INVALID, "Missing service name");
    const struct ca_root *root = require_root(decision, err);
    AUTO(free_secret) char *key = root ? unseal_key(decision, root, err) : NULL;
    if (!key)
        return -1;

    AUTO(buf_clear) struct buf service = {0}, uri = {0};
    buf_add_url_escaped(&service, write->id);
    buf_printf(&uri, "spiffe://%s.consul/ns/default/dc/", root->cluster_id);
    buf_add_url_escaped(&uri, text_or_empty(node->datacenter));
    buf_printf(&uri, "/svc/%s", service.data);
    /* Only for people to read, and at most 64 characters. */
    AUTO(free_text) char *name = text_format("%.32s.svc.default.%.8s.consul", service.data, root->cluster_id);
    struct certificate_order order = {
        .public_key = write->public_key,
        .common_name = name,
        .uri = uri.data,
        .not_before = decision->wall_time - BACKDATING,
        .not_after = MIN(nanos_add(decision->wall_time, decision->authority->leaf_lifetime), root->not_after),
        .issuer = root->certificate,
        .issuer_key = key,
    };
    decision->result->text = certificate_issue(&order, err);
    return decision->result->text ? 0 : -1;
}

static int check_end(const char *field, const char *namespace, const char *name, struct error *err)
{
    if (text_is_empty(name))
        return error_set(err, "%sName must be set", field);
    bool is_any = text_equal(name, INTENTION_ANY);
    if (!is_any && strchr(name, '*'))
        return error_set(err, "%sName: wildcard character '*' cannot be used with partial values", field);
    if (!text_equal(namespace, "default") && !(is_any && text_equal(namespace, INTENTION_ANY)))
        return error_set(err, "%sNS must be \"default\": the catalog has no namespaces", field);
    return 0;
}

static int check_intention(const struct state *state, const struct intention *intention, struct error *err)
{
    if (check_end("Source", intention->source_namespace, intention->source, err) < 0 ||
        check_end("Destination", intention->destination_namespace, intention->destination, err) < 0)
        return -1;
    if (intention->action == INTENTION_UNDECIDED)
        return error_set(err, "Action must be set to 'allow' or 'deny'");
    if (!text_equal(intention->source_type, "consul"))
        return error_set(err, "SourceType must be set to 'consul'");
    const struct intention *other = cursor_first(state_find(state, &intentions_table, INTENTIONS_BY_ENDS,
                                                            KEY(intention->destination, intention->source)));
    if (!other || text_equal(other->id, intention->id))
        return 0;
    AUTO(free_text) char *description = intention_describe(other);
    return error_set(err, "duplicate intention found: %s", description);
}

int decide_set_intention(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    const struct state *state = decision->batch.base;
    const struct intention *before = state_get(state, &intentions_table, KEY(write->id));
    if (!before && !text_is_empty(write->id))
        return error_set(err, "Cannot modify non-existent intention: '%s'", write->id);
    AUTO(unref_record) struct intention *intention = record_new(&type_intention);
    type_copy(&type_intention, intention, &write->intention);
    type_apply_defaults(&type_intention, intention);
    text_set(&intention->id, before ? before->id : decision->fresh_id.text);
    if (check_intention(state, intention, err) < 0)
        return -1;
    /* Consul's numbers, which leave room for namespaces. */
    intention->precedence = (text_equal(intention->destination, INTENTION_ANY) ? 6 : 9) -
                            text_equal(intention->source, INTENTION_ANY);
    intention->created_at = before ? before->created_at : decision->wall_time;
    intention->updated_at = decision->wall_time;
    decision->result->text = text_dup(intention->id);
    batch_put(&decision->batch, &intentions_table, TAKE(intention));
    return 0;
}

int decide_delete_intention(struct decision *decision, const struct catalog_write *write, struct error *err)
{
    const struct intention *intention = state_get(decision->batch.base, &intentions_table, KEY(write->id));
    if (!intention)
        return error_set(err, "Cannot delete non-existent intention: '%s'", text_or_empty(write->id));
    batch_delete(&decision->batch, &intentions_table, intention);
    return 0;
}
