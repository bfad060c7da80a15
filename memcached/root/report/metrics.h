/* The endpoint of -o sdrob_metrics. A thread of its own answers whatever arrives with the one
 * page, and never looks at what a scraper sent. */
#ifndef METRICS_H
#define METRICS_H

/* Both do nothing without the option. The first comes before -d's fork, the second after it. */
void metrics_open(void);
void metrics_start(void);

#endif
