"""The verifier must reject every object in which a check is missing, damaged or avoidable."""

import re

import pytest
from checks.main import rewrite
from checks.options import Options

# Needs one of each check.
FUNCTION = """
.globl f
.type f,@function
f:  xor %r10d,%r10d; push %rbp; mov %rsp,%rbp
    movq $1,8(%rdi); movb $1,32(%rdi)
    cmp %eax,%ebx; mov %rsi,%r11; mov %r10,(%r11); sete %al
    movl $1,%fs:(%rdx)
    rep stosq
    sub %rax,%rsp
    call *%rbx
    movq $1,-8(%rbp)
    leave; ret
.size f,.-f
"""


def checked_lines(static):
    return rewrite(FUNCTION, Options(static=static), "x86_64").splitlines()


@pytest.mark.parametrize("static", [False, True])
def test_no_step_of_a_check_can_be_left_out(assemble, verify, static):
    lines = checked_lines(static)
    assert verify(assemble("\n".join(lines), checked=False, whole_file=True)[0]) == (0, "")
    decides = re.compile(r"cmpq|cmpl|testb|subq|addq|j\w+ |pushq \$|.*(sdrob_check|%fs:|\), %r11$)")
    own = set(rewrite(FUNCTION, Options(checks=False), "x86_64").splitlines())
    needed = [at for at, line in enumerate(lines) if decides.match(line) and line not in own]
    assert len(needed) > 40
    for at in needed:
        path, result = assemble(
            "\n".join(lines[:at] + lines[at + 1 :]), checked=False, whole_file=True
        )
        assert result.returncode == 0
        assert verify(path)[0] == 1, f"accepted without line {at}: {lines[at]}"


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("movq $1,8(%rdi)", "movq $1,9(%rdi)", "unchecked store"),
        ("movb $1,32(%rdi)", "movw $1,32(%rdi)", "unchecked store"),
        ("movb $1,32(%rdi)", "movb $1,20(%rdi)", "unchecked store"),
        ("movq $1,8(%rdi)", "inc %edi; movq $1,8(%rdi)", "unchecked store"),
        ("movq $1,8(%rdi)", "scasb; movq $1,8(%rdi)", "unchecked store"),
        ("movq $1,8(%rdi)", "call f; movq $1,8(%rdi)", "unchecked store"),
        ("movq $1,8(%rdi)", "movq $1,%gs:8(%rdi)", "unchecked store"),
        ("rep stosq", "inc %rcx; rep stosq", "unchecked store"),
        ("movq $1,-8(%rbp)", "call f; movq $1,-8(%rbp)", "unchecked store"),
        ("movq $1,-8(%rbp)", "movq $1,-70000(%rbp)", "unchecked store"),
        ("push %rbp", "push %rbp; jz .Lsdrob2", "unchecked store"),
        ("push %rbp", "push %rbp; jz .Lsdrob1", "continues inside a check"),
        ("sub %rax,%rsp", "sub %rcx,%rsp", "unchecked change of the stack pointer"),
        ("%rbp, %r11", "%r11, %r11", "unchecked store"),
        ("call *%r11", "inc %r11; call *%r11", "unchecked indirect call"),
        ("call *%r11", "call *%rbx", "unchecked indirect call"),
        ("\nret", "\nmov %rax,(%rsp); ret", "unchecked return"),
        ("\nret", "\npush %rax; ret", "unchecked return"),
        ("endbr64", "mov %rax,(%rsp)", "saves a return address that may have been overwritten"),
    ],
)
def test_rejects_a_check_that_does_not_apply(assemble, verify, old, new, finding):
    source = "\n".join(checked_lines(static=True))
    assert old in source
    status, output = verify(assemble(source.replace(old, new), checked=False, whole_file=True)[0])
    assert status == 1
    assert f"f: {finding}" in output


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        ("movl $1,(%rdi); ud2", "f: unchecked store: `mov DWORD PTR [rdi],0x1`"),
        ("movb $1,(%rsp,%rax); ud2", "unchecked store"),
        ("1: sub $4096,%rsp; jmp 1b", "unchecked change of the stack pointer"),
        ("leave; ud2", "unchecked change of the stack pointer"),
        ("call sdrob_gate; ret", "unchecked return"),
        ("call sdrob_gate; jmp strlen", "unchecked tail call"),
        ("jmp *%rax", "unchecked indirect call or jump"),
        ("jmp *8(%rax)", "unchecked indirect call or jump"),
        ("call puts; ud2", "unchecked call to puts"),
        ("call 1f; 1: ud2", "call to where no function starts"),
        ("jmp f+3; movl $0x0088,%eax; ret", "continues inside a check or outside the code"),
        ("movabs $0x5d20b5f100841f0f,%rax; ret", "function mark where no function starts"),
        ("movabs $0x5d20b5d300841f0f,%rax; ret", "entry point inside"),
        ("wrpkru; ret", "unknown or forbidden instruction"),
        ("maskmovdqu %xmm0,%xmm1; ret", "unknown or forbidden instruction"),
        ("jmp memcpy", "memcpy: used without its wrapper"),
        ("ret; .data; counter: .long 0; .text", "counter: writable data"),
        ("ret; .comm shared,8", "shared: writable data"),
    ],
)
def test_rejects_unchecked_code(assemble, verify, body, finding):
    status, output = verify(assemble(body, checked=False)[0])
    assert status == 1
    assert finding in output


@pytest.mark.parametrize("mode", [[], ["--unchecked"]])
def test_imports_are_listed_by_their_original_names(assemble, verify, tmp_path, mode):
    path, _ = assemble("call memcpy; call strlen; mov settings(%rip),%eax; ret")
    listing = tmp_path / "imports.txt"
    listing.write_text("memcpy # writes\nstrlen\n# settings\n")
    expected = f"{path}: settings: import not listed in {listing}\n"
    assert verify(*mode, "--imports", listing, path) == (1, expected)
    listing.write_text("memcpy\nstrlen\nsettings\n")
    assert verify(*mode, "--imports", listing, path) == (0, "")


def test_a_listed_import_allows_glibcs_other_names_for_it(assemble, verify, tmp_path):
    path, _ = assemble("call __isoc23_strtol; call __memcpy_chk; ret")
    listing = tmp_path / "imports.txt"
    listing.write_text("strtol\nmemcpy\n")
    assert verify("--imports", listing, path) == (0, "")
    listing.write_text("strtol\n")
    assert "__memcpy_chk: import not listed" in verify("--imports", listing, path)[1]


def test_rejects_a_stack_check_that_clobbers_what_it_tested(assemble, verify):
    source = rewrite(".globl f\nf: mov %rbx,%rsp; ud2", Options(), "x86_64").replace("%rbx", "%r10")
    status, output = verify(assemble(source, checked=False, whole_file=True)[0])
    assert (status, "unchecked change of the stack pointer" in output) == (1, True)


def test_unchecked_mode_skips_only_the_instructions(assemble, verify):
    assert verify("--unchecked", assemble("movl $1,(%rdi); ret", checked=False)[0]) == (0, "")
    assert verify("--unchecked", assemble("ret; .comm shared,8", checked=False)[0])[0] == 1


def test_bad_input_is_an_error_and_not_a_pass(assemble, verify, tmp_path):
    path, _ = assemble("ret")
    assert verify("--imports", tmp_path / "missing", path)[0] == 2
    path.write_bytes(path.read_bytes()[:100])
    for bad in path, tmp_path / "missing", __file__, "/bin/sh":
        status, output = verify(bad)
        assert (status, str(bad) in output) == (2, True)
