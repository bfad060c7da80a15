/* What a domain may ask of the monitor itself. features/requests.h lists the rest. */
#ifndef SDROB_REQUESTS_H
#define SDROB_REQUESTS_H

/* Notes where the static texts lie that a domain may give as a reason. */
void rob_requests_start(void);

/* Called by the assembly. Trusts none of its arguments. */
long rob_serve_domain(long a, long b, long c, long d, long e, long request);

#endif
