/* The input of fuzz-gates. harness/mcsdrob/campaign/gate_scripts.py writes it, and reads the names
 * in the two lists from here.
 *
 * A header, the client's bytes, then steps. The server's own domain code runs for the first
 * `honest_gates` gates, which reaches deep states cheaply. Then the steps take over. */
#ifndef SCRIPT_H
#define SCRIPT_H

#include <stdint.h>

struct __attribute__((packed)) script_header {
    uint8_t as_datagram; /* bit 0 */
    uint8_t honest_gates;
    uint16_t request_size;
};

/* BASES[base % 32] + (offset << 8 * (base / 32)) */
struct __attribute__((packed)) operand {
    uint8_t base;
    int16_t offset;
};

enum step_kind {
    STEP_CALL, /* gate `which`, with five operands. Past GATE_COUNT, `finish` does not return */
    STEP_SET,  /* FIELDS[which] = the first operand */
    STEP_OVERWRITE, /* eight bytes of the exchange or, if `which` is odd, of the scratch memory,
                     * at the second operand's offset, with the first operand */
    STEP_KINDS
};

/* With SDROB_FUZZ_PRETEND, setting this field changes root's own record of the size of the ledger's
 * buffer. No domain can; it spares the tests of two limits a gigabyte each. */
#define PRETEND_BUFFER_SIZE 255

struct __attribute__((packed)) step {
    uint8_t kind;
    uint8_t which;
    struct operand operands[5];
};

/* What a domain could know, as expressions of the worker `w`, its connection `c` and exchange `x`.
 */
#define BASES                                                                                      \
    BASE(zero, 0)                                                                                  \
    BASE(result, results[0])                                                                       \
    BASE(earlier_result, results[1])                                                               \
    BASE(rbuf, c->rbuf)                                                                            \
    BASE(rcurr, x->conn.rcurr)                                                                     \
    BASE(rsize, c->rsize)                                                                          \
    BASE(draft, c->item)                                                                           \
    BASE(draft_position, c->ritem)                                                                 \
    BASE(draft_left, c->draft_left)                                                                \
    BASE(first_item, held(w, 0))                                                                   \
    BASE(second_item, held(w, 1))                                                                  \
    BASE(value, held(w, 0) ? ITEM_data(held(w, 0)) : NULL)                                         \
    BASE(hash, w->ledger.items[0].hash)                                                            \
    BASE(locked_hash, w->ledger.locked_hash)                                                       \
    BASE(wbuf, x->resp.wbuf)                                                                       \
    BASE(buffer, x->result.buffer)                                                                 \
    BASE(buffer_size, w->ledger.buffer.size)                                                       \
    BASE(scratch, &scratch)                                                                        \
    BASE(key, scratch.keys)                                                                        \
    BASE(root, c)                                                                                  \
    BASE(literal, "END\r\n")

#define FIELDS                                                                                     \
    FIELD(state, x->conn.state)                                                                    \
    FIELD(protocol, x->conn.protocol)                                                              \
    FIELD(rcurr, x->conn.rcurr)                                                                    \
    FIELD(rbytes, x->conn.rbytes)                                                                  \
    FIELD(rlbytes, x->conn.rlbytes)                                                                \
    FIELD(authenticated, x->conn.authenticated)                                                    \
    FIELD(sasl_started, x->conn.sasl_started)                                                      \
    FIELD(close_reason, x->conn.close_reason)                                                      \
    FIELD(counted, x->counted)                                                                     \
    FIELD(item, x->resp.item)                                                                      \
    FIELD(wbytes, x->resp.wbytes)                                                                  \
    FIELD(parts, x->resp.iovcnt)                                                                   \
    FIELD(chunked_part, x->resp.chunked_data_iov)                                                  \
    FIELD(skip, x->resp.skip)                                                                      \
    FIELD(noreply, x->resp.noreply)                                                                \
    FIELD(binary, x->resp.binary_prot)                                                             \
    FIELD(base0, x->resp.iov[0].iov_base)                                                          \
    FIELD(size0, x->resp.iov[0].iov_len)                                                           \
    FIELD(base1, x->resp.iov[1].iov_base)                                                          \
    FIELD(size1, x->resp.iov[1].iov_len)                                                           \
    FIELD(base2, x->resp.iov[2].iov_base)                                                          \
    FIELD(size2, x->resp.iov[2].iov_len)                                                           \
    FIELD(base3, x->resp.iov[3].iov_base)                                                          \
    FIELD(size3, x->resp.iov[3].iov_len)                                                           \
    FIELD(verbose, scratch.settings.verbose)                                                       \
    FIELD(detail_enabled, scratch.settings.detail_enabled)                                         \
    FIELD(hot_lru_pct, scratch.settings.hot_lru_pct)                                               \
    FIELD(warm_lru_pct, scratch.settings.warm_lru_pct)                                             \
    FIELD(hot_max_factor, scratch.settings.hot_max_factor)                                         \
    FIELD(warm_max_factor, scratch.settings.warm_max_factor)                                       \
    FIELD(lru_segmented, scratch.settings.lru_segmented)                                           \
    FIELD(temporary_ttl, scratch.settings.temporary_ttl)                                           \
    FIELD(temp_lru, scratch.settings.temp_lru)                                                     \
    FIELD(lru_crawler_sleep, scratch.settings.lru_crawler_sleep)                                   \
    FIELD(ext_drop_unread, scratch.settings.ext_drop_unread)                                       \
    FIELD(slab_automove, scratch.settings.slab_automove)                                           \
    FIELD(slab_automove_window, scratch.settings.slab_automove_window)

#endif
