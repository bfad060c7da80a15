"""One server, taken through many turns. In each, clients write, something happens to the server,
and then every key is read and judged."""

import contextlib
import enum
import os
import random
import signal
import time
from collections import Counter
from collections.abc import Iterator

from mcsdrob.campaign import Violation, require
from mcsdrob.recovery import damage, load, process
from mcsdrob.recovery.blows import Blow, Upgrade
from mcsdrob.recovery.model import Cache, Model, read_items
from mcsdrob.recovery.writes import Chooser
from mcsdrob.server import Server, StartError, wait_for


class Mode(enum.Enum):
    FAULTS = "faults"
    DAMAGE = "damage"
    UPGRADES = "upgrades"


_FLAGS = (*load.SERVER_FLAGS, "-t", "2", "-o", "sdrob_max_recoveries=0,sdrob_log_rate=100000")
_WRAPPER = ("prlimit", "--core=0")
_CALM_EVERY = 12
_WORK = {
    "evictions": "evictions seen",
    "slabs_moved": "page moves seen",
    "slab_reassign_rescues": "items rescued by the mover",
    "slab_reassign_chunk_rescues": "chunks rescued by the mover",
}
# In KiB. The slabs are held to their limit instead, since they fill during the round.
_ALLOWED_GROWTH = {"private memory": 3072, "hand-over memory": 512}
_MOST_SLAB_MEMORY = 24 * 1024


class Round:
    def __init__(self, mode: Mode, seed: int, stack: contextlib.ExitStack, program: str) -> None:
        self.tally: Counter[str] = Counter()
        self._mode, self._choices = mode, random.Random(f"{mode} {seed}")
        reading, writing = os.pipe()
        stack.callback(os.close, reading)
        self.log = process.Log(reading)
        with open(writing, "wb") as stderr:
            try:
                server = Server(program, *_FLAGS, wrapper=_WRAPPER, stderr=stderr.fileno())
            except StartError as error:
                self.log.next_event(0)
                raise Violation(f"the server did not start: {self.log.lines}") from error
        self.server = stack.enter_context(server)
        self._control, self._idler = server.connect(), server.connect()
        self._writers = [
            load.steady_writer(server, b"a", Chooser.text),
            load.steady_writer(server, b"b", Chooser.text),
            load.steady_writer(server, b"c", Chooser.binary),
            load.dormant_writer(server),
            load.evictable_writer(server),
        ]
        self._admin, self._filler = load.Line(server), load.Line(server)
        self._lines = [*(writer.line for writer in self._writers), self._admin, self._filler]
        stack.callback(self._close)
        self._model = Model(key for writer in self._writers for key in writer.shapes)
        self._model.may_vanish = set(self._writers[-1].shapes)
        self._places: set[str] = set()
        self._events_near_flush = 0  # These may drop what a flush has skipped.
        load.share_out_pages(self._control)

    def _close(self) -> None:
        self._control.close()
        self._idler.close()
        for line in self._lines:
            line.close()

    def run(self, count: int) -> None:
        self._calm_turn()
        # A signal that finds its thread in a domain gives a rollback, and no new image.
        while self.tally["recoveries"] + self.tally["upgrades"] == 0:
            self._turn_of_mode()
        self._calm_turn()
        before = process.footprint(self.server.pid)
        while self.tally["recoveries"] + self.tally["upgrades"] < count - 1:
            self._turn_of_mode()
            if self._choices.randrange(_CALM_EVERY) == 0:
                self._calm_turn()
        load.outgrow_hash_table(self._control)
        self._flush_old_items()
        self._calm_turn()
        self._require_no_growth(before)
        self.tally["hash table doublings"] = int(self._control.stats()["hash_power_level"]) - 12
        self.tally["items evicted or damaged"] = self._model.lost
        self.tally["different instructions struck, summed over servers"] = len(self._places)

    def _turn_of_mode(self) -> None:
        if self._mode is Mode.DAMAGE:
            self._turn(None)
            self._damage_turn()
        elif self._mode is Mode.UPGRADES:
            self._turn(Upgrade)
        else:
            self._turn(Blow)

    def _flush_old_items(self) -> None:
        """Upstream drops these only when it next meets them, so the signal finds them in place."""
        started = int(self._control.stats()["time"])
        while int(self._control.stats()["time"]) < started + 2:
            time.sleep(0.1)
        self._events_near_flush = 1
        require(self._control.command(b"flush_all") == b"OK", "the flush failed")
        os.kill(self.server.pid, signal.SIGUSR2 if self._mode is Mode.UPGRADES else signal.SIGSEGV)
        self._await_event()
        self._reconnect()
        self._model.begin(read_items(self._control, self._model.items))
        self._model.judge_flush(answered=True)
        self._model.judge_rest()
        self.tally["flushes"] += 1

    def _calm_turn(self) -> None:
        """Upstream's counters start again with each image, so only here is the work counted."""
        if self._mode is not Mode.DAMAGE:
            require(self._idler.command(b"mn") == b"MN", "an idle connection gave a wrong reply")
        before = self._control.stats()
        self._turn(None)
        load.wait_for_mover(self._control)
        after = self._control.stats()
        for stat, label in _WORK.items():
            self.tally[label] += int(after[stat]) - int(before[stat])
        require(self.log.next_event(0) is None, "a fault that nobody asked for")

    def _turn(self, kind: type[Blow] | None) -> None:
        choices, model = self._choices, self._model
        flushes = choices.random() < 0.01
        batches = {} if flushes else {w.line: w.choose(choices, model.items) for w in self._writers}
        talks = {
            line: (b"".join(w.request for w in writes), [w.reply for w in writes])
            for line, writes in batches.items()
        }
        if flushes:
            self._events_near_flush = 2
            talks[self._writers[0].line] = b"flush_all\r\n", [b"OK\r\n"]
        if choices.random() < 0.12:
            talks[self._filler] = load.filler(choices), [b"MN\r\n"]
        if choices.random() < 0.02 and not flushes:  # A new mark, which flushes nothing today.
            talks[self._admin] = b"flush_all 86400\r\n", [b"OK\r\n"]
        move = load.page_move(choices, self._control) if choices.random() < 0.6 else b"mn\r\n"

        blow = kind(self.server.pid, choices) if kind else None
        self._control.send(move)
        for line, (request, _) in talks.items():
            line.send(request, choices.randrange(len(request)) if choices.random() < 0.1 else 0)
        if blow:
            blow.strike()
        with self._visitor() if blow else contextlib.nullcontext():
            for line in talks:
                line.send_rest()
        answered = {line: line.receive(replies) for line, (_, replies) in talks.items()}
        cut = any(answered[line] < len(replies) for line, (_, replies) in talks.items())
        try:
            self._control.read_line()  # The mover may be busy.
        except ConnectionError:
            cut = True
        if blow:
            blow.finish()
        event = self._await_event() if blow else ""
        require(not cut or event in ("recoveries", "rollbacks"), "a request failed")
        if event in ("recoveries", "rollbacks"):
            self._reconnect()

        found = read_items(self._control, model.items)
        if flushes and any(found.values()) and found != model.items:
            found = self._without_stragglers()
        model.begin(found)
        if flushes:
            model.judge_flush(answered=answered[self._writers[0].line] == 1)
            self.tally["flushes"] += 1
        rolled_back = event == "rollbacks"
        in_writes = [
            model.judge_batch(writes, answered[line], rolled_back=rolled_back)
            for line, writes in batches.items()
        ]
        model.judge_rest()
        self.tally["writes checked"] += sum(map(len, batches.values()))
        self.tally["recoveries that cut a run of writes"] += any(in_writes) and not rolled_back

    def _without_stragglers(self) -> Cache:
        """Upstream's flush skips a young item that another thread holds or moves. A recovery does
        not, so what outlasts this one too has really come back."""
        os.kill(self.server.pid, signal.SIGSEGV)
        require(self.log.next_event() is not None, "the signal led to no recovery")
        self._reconnect()
        self.tally["flushes that upstream left incomplete"] += 1
        return read_items(self._control, self._model.items)

    @contextlib.contextmanager
    def _visitor(self) -> Iterator[None]:
        """No connection is refused. A fault may still take one that the old image accepted."""
        with self.server.connect() as visitor:
            yield  # An upgrade answers only after the requests in flight are complete.
            if self._mode is Mode.UPGRADES:
                require(visitor.command(b"mn") == b"MN", "a new connection gave a wrong reply")

    def _await_event(self) -> str:
        event = self.log.next_event()
        if event is None:
            raise Violation("the signal led to no recovery")
        kind = "upgrades" if event["cause"] == "upgrade" else "recoveries"
        kind = "rollbacks" if event["event"] == "sdrob_rollback" else kind
        require((kind == "upgrades") == (self._mode is Mode.UPGRADES), f"unexpected: {event}")
        may_drop = kind != "upgrades" or self._events_near_flush > 0
        require(may_drop or event["items_dropped"] == 0, f"items dropped: {event}")
        self._events_near_flush -= 1
        require("fault" not in event.get("empty", ""), f"the recovery itself crashed: {event}")
        self.tally[kind] += 1
        self.tally["empty starts"] += "empty" in event
        if kind == "recoveries" and self._mode is Mode.FAULTS:
            self.tally[f"recoveries on {event['thread']}"] += 1
            self.tally["recoveries that found an item half-written"] += event["items_dropped"] > 0
            self._places.add(event["pc"])
        return kind

    def _reconnect(self) -> None:
        """A connection whose reply had come may still have been in its event."""
        for line in self._lines:
            line.reopen()
        self._control.close()
        self._control = self.server.connect()

    def _damage_turn(self) -> None:
        """Nothing is under way, or the old image could serve or copy the damage first."""
        load.wait_for_mover(self._control)
        with process.stopped(self.server.pid):
            self.tally["wild writes"] += damage.overwrite(self.server.pid, self._choices)
            os.kill(self.server.pid, signal.SIGSEGV)
        self._await_event()
        self._reconnect()
        model = self._model
        evictable, model.may_vanish = model.may_vanish, set(model.items)
        model.begin(read_items(self._control, model.items))
        model.judge_rest()
        model.may_vanish = evictable
        kept = sum(item is not None for item in model.items.values())
        self.tally["items kept through damage"] += kept

    def _require_no_growth(self, before: dict[str, int]) -> None:
        def growth() -> dict[str, int]:
            most = {name: size + _ALLOWED_GROWTH.get(name, 0) for name, size in before.items()}
            most["slab memory"] = _MOST_SLAB_MEMORY
            now = process.footprint(self.server.pid)
            return {name: size for name, size in now.items() if size > most[name]}

        with contextlib.suppress(TimeoutError):  # Connections may still be closing.
            wait_for(lambda: not growth(), "the footprint to settle", timeout=10)
        require(not growth(), f"grew from {before} to {growth()}")


def run_round(mode: Mode, count: int, *, seed: int, program: str = "memcached") -> Counter[str]:
    """The seed fixes the kinds of request and of damage, but not the moments."""
    with contextlib.ExitStack() as stack:
        state = Round(mode, seed, stack, program)
        try:
            state.run(count)
        except Exception as error:
            state.log.next_event(0)
            status = state.server.process.poll()
            fate = "runs" if status is None else f"ended with status {status}"
            log = "\n".join(state.log.lines)
            where = f"{mode.value}, seed {seed}, after {dict(+state.tally)}"
            raise Violation(f"{where}: {error!r}\nThe server {fate}:\n{log}") from error
        return +state.tally


def require_real_work(mode: Mode, tally: Counter[str]) -> None:
    """A campaign that missed its aim proves nothing. Rare kinds of work need a long one."""
    count = tally["recoveries"] + tally["upgrades"]
    least = {"writes checked": 100 * count}
    if mode is Mode.FAULTS:
        least["recoveries that cut a run of writes"] = count // 10
    if mode is Mode.DAMAGE:
        least |= {"items evicted or damaged": count, "items kept through damage": 50 * count}
    if count >= 1000:
        least |= dict.fromkeys([*_WORK.values(), "flushes", "hash table doublings"], 1)
    for name, number in least.items():
        require(tally[name] >= number, f"only {tally[name]} {name}, in {count}")
