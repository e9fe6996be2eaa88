/* The two messages of grpc.health.v1.Health/Check, with gRPC's framing. */
#pragma once

#include "base/buf.h"

#define GRPC_SERVING 1

void grpc_health_write_request(const char *service, struct buf *out);
/* False unless the bytes are one whole, uncompressed reply. */
bool grpc_health_read_reply(const uint8_t *data, size_t len, uint64_t *serving_status);
