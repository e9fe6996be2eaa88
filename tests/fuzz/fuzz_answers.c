/* What Consul and CNI plugins answer, and the tokens that callers present. A NUL parts the two answers of
 * a pair. */
#include "fuzz/fuzz.h"

#include "model/allocation.h"
#include "node/cni.h"
#include "node/registry/consul_wire.h"
#include "node/registry/mesh_answers.h"
#include "server/jwt.h"

#include <string.h>

static void read_mesh(const struct buf *first, const struct buf *second)
{
    struct mesh_identity identity = {0};
    struct mesh_intentions intentions = {0};
    struct mesh_instances instances = {0};
    mesh_read_identity(first, second, &identity);
    mesh_read_intentions(first, "web", &intentions);
    mesh_read_instances(first, &instances);
    mesh_read_verdict(first, &(bool){0});
    type_clear(&type_mesh_identity, &identity);
    type_clear(&type_mesh_intentions, &intentions);
    type_clear(&type_mesh_instances, &instances);
}

static void read_listing(const struct buf *services, const struct buf *checks)
{
    AUTO(registration_list_clear) struct registration_list listing = {0};
    if (consul_read_listing(services, checks, &listing, NULL) < 0)
        return;
    vec_each (listed, &listing) {
        struct registration *echo = registration_echo(listed);
        AUTO(drift_clear) struct drift drift = {0};
        registration_find_drift(listing.items, echo, listed, &drift);
        type_free(&type_registration, echo);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t len = strnlen((const char *)data, size);
    AUTO(buf_clear) struct buf first = {0}, second = {0}, claims = {0};
    buf_add(&first, data, len);
    if (len < size)
        buf_add(&second, data + len + 1, size - len - 1);
    read_mesh(&first, &second);
    read_listing(&first, &second);

    struct network_status network = {0};
    cni_read_result(buf_text(&first), &network);
    type_clear(&type_network_status, &network);

    struct keyring *keyring = keyring_new();
    if (jwt_open(keyring, buf_text(&first), &claims))
        abort(); /* No input was signed with this key. */
    keyring_free(keyring);
    return 0;
}
