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
    STEP_CALL,      /* gate `which`, with five operands */
    STEP_SET,       /* FIELDS[which] = the first operand */
    STEP_OVERWRITE, /* eight bytes of the exchange or, if `which` is odd, of the scratch memory,
                     * at the second operand's offset, with the first operand */
    STEP_KINDS
};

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
    FIELD(state, conn.state)                                                                       \
    FIELD(protocol, conn.protocol)                                                                 \
    FIELD(rcurr, conn.rcurr)                                                                       \
    FIELD(rbytes, conn.rbytes)                                                                     \
    FIELD(rlbytes, conn.rlbytes)                                                                   \
    FIELD(authenticated, conn.authenticated)                                                       \
    FIELD(sasl_started, conn.sasl_started)                                                         \
    FIELD(close_reason, conn.close_reason)                                                         \
    FIELD(counted, counted)                                                                        \
    FIELD(item, resp.item)                                                                         \
    FIELD(wbytes, resp.wbytes)                                                                     \
    FIELD(parts, resp.iovcnt)                                                                      \
    FIELD(chunked_part, resp.chunked_data_iov)                                                     \
    FIELD(skip, resp.skip)                                                                         \
    FIELD(noreply, resp.noreply)                                                                   \
    FIELD(binary, resp.binary_prot)                                                                \
    FIELD(base0, resp.iov[0].iov_base)                                                             \
    FIELD(size0, resp.iov[0].iov_len)                                                              \
    FIELD(base1, resp.iov[1].iov_base)                                                             \
    FIELD(size1, resp.iov[1].iov_len)                                                              \
    FIELD(base2, resp.iov[2].iov_base)                                                             \
    FIELD(size2, resp.iov[2].iov_len)                                                              \
    FIELD(base3, resp.iov[3].iov_base)                                                             \
    FIELD(size3, resp.iov[3].iov_len)

#endif
