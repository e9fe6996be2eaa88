/* Tells a service manager how the agent is doing, by systemd's protocol: a datagram to NOTIFY_SOCKET.
 * Without that variable, nothing is sent. */
#pragma once

/* Takes the variable out of the environment, so that no child gets it. Call before any thread starts. */
void service_manager_open(void);
/* `state` is lines such as "READY=1". A failure is a warning. */
void service_manager_notify(const char *state);
