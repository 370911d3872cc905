"""The compilers find every header that a source asks for, and no text can be misread."""

import os
import random

import pytest
import torch

import ds_jit
from support import HEADER, python

KERNEL = "\nDS_JIT_KERNEL k(int64_t i, float* x) { x[i] = V; }\n"
FIVE = "#define V 5\n"
OR_ZERO = "\n#ifndef V\n#define V 0\n#endif\n"


def five_if(condition):
    return f"#if {condition}\n{FIVE}#endif\n"


@pytest.fixture
def load(tmp_path):
    """Makes a program of main.cu, beside five.h and the other files, with inc/ as a -I folder."""

    def load(main, files=None, options=(), **keywords):
        files = {"five.h": FIVE, "inc/lib.h": FIVE, "inc2/empty.h": "", **(files or {})}
        files["main.cu"] = as_bytes(main) + as_bytes(OR_ZERO + HEADER + KERNEL)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(as_bytes(text))
        options = [*options, f"-I{tmp_path / 'inc'}", f"-I{tmp_path / 'inc2'}"]
        return ds_jit.Program.from_file(tmp_path / "main.cu", options=options, **keywords)

    return load


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def cpu_value(program):
    x = torch.zeros(1)
    program.kernel("k")[1](x)
    return x.item()


def with_text(program, **fields):
    """A copy whose fields reach the compilers as they are."""
    copy = ds_jit.Program.__new__(ds_jit.Program)
    copy.__setstate__({**program.__getstate__(), **fields})
    return copy


def assert_value(program, value):
    """On the CPU, and by a static_assert for NVRTC, which needs no GPU."""
    assert cpu_value(program) == value
    state = program.__getstate__()
    text = f'{state["text"]}\nstatic_assert(V == {value}, "");'
    kernel = with_text(program, text=text).kernel("k")
    if os.name == "nt" and "__has_include_next" in str(state):  # NVRTC for Windows lacks it.
        with pytest.raises(ds_jit.CompileError, match="__has_include_next"):
            kernel._parameters(True, True)
    else:
        assert kernel._parameters(True, True) == [("Tensor", True)]


@pytest.mark.parametrize(
    "main",
    [
        '%:include "five.h"',
        '\f#\finclude\v"five.h"',
        '/* a\n */ # /* b\n */ include /* c\n */ "five.h" // d',
        '#inc\\\nlude "fi\\\nve.h"\nstatic_assert(__LINE__ == 4, "");',
        '#inc\\ \t\nlude/**/\\ \n"five.h"',
        '// a\r#include "five.h"',
        "#include <.//lib.h>",
        '#include_next "five.h"',
        'auto a = "/*";\n#include "five.h"\n// */',
        "auto a = '\"'; auto b = \"'/*\";\n#include <lib.h>\n// */",
        'auto a = R"x()" /*)x";\n#include "five.h"\n// */',
        '// /*\n#include "five.h"\n// */',
        "#if 0\nit's /*\n#endif\n#include <lib.h>\n// */",
        five_if('__has_include("five.h")'),
        five_if('!__has_include(<five.h>) && !__has_include("gone.h")'),
        five_if("__has_include /**/ (\\\n<lib.h> ) && __has_include(<cstdint>)"),
        five_if("defined(__has_include) && defined __has_include && __has_include_next(<lib.h>)"),
        '#if 0\n#elif __has_include("five.h")\n#include "five.h"\n#endif',
        '#define A __has_include("five.h")\n#define B A\n' + five_if("B"),
        "#define HAS(x) __has_include(x)\n#define ALIAS HAS\n"
        + five_if('HAS("five.h") && ALIAS(<lib.h>) && !HAS(<gone.h>)'),
        "#define A <cstdint>\n#define B <gone.h>\n"
        + five_if("__has_include(A) > __has_include(B)"),
        f"#ifdef CONFIG\n#if __has_include(CONFIG)\n#endif\n#endif\n{FIVE}",
    ],
    ids=ascii,
)
def test_a_header_is_found_however_it_is_asked_for(load, main):
    assert_value(load(main), 5)


@pytest.mark.parametrize("main", ['#import "five.h"', '#warning see a/*.h\n#include "five.h"'])
def test_what_only_clang_accepts_is_followed_too(load, main):
    assert cpu_value(load(main)) == 5


@pytest.mark.parametrize(
    "main",
    [
        '/*\n#include "five.h"\n*/',
        '// a \\\n#include "five.h"',
        '// größe 表\\\n#include "five.h"',
        'auto a = u8R"x(\n#include "five.h"\n)x";',
        "int a = 1'0; /* '\n#include <lib.h>\n*/",
        '#define A \\\n#include "five.h"',
    ],
    ids=ascii,
)
def test_what_is_no_directive_includes_nothing_and_stays_as_it_is(load, main):
    program = load(main)
    assert program.__getstate__()["text"].startswith(main)
    assert_value(program, 0)


def test_a_lone_cr_ends_a_line_of_a_string_too():
    assert_value(ds_jit.Program(f"{HEADER}// a\r{FIVE}{OR_ZERO}{KERNEL}"), 5)


@pytest.mark.parametrize("name", ["<next.h>", '"inc/next.h"'])
def test_include_next_goes_on_through_the_folders_to_the_compiler_s_headers(load, name):
    files = {
        "inc/next.h": "#if __has_include_next(<next.h>)\n#include_next <next.h>\n#endif",
        "inc2/next.h": "#include <float.h>\n" + five_if("!__has_include_next(<next.h>) && MINE"),
        "inc2/float.h": "#include_next <float.h>\n#ifdef FLT_MAX\n#define MINE 1\n#endif",
    }
    assert_value(load(f"#include {name}", files), 5)


def test_system_folders_are_searched_last(load, tmp_path):
    (tmp_path / "system").mkdir()
    options = ["-isystem", str(tmp_path / "system")]
    assert cpu_value(load("#include <lib.h>", {"system/lib.h": "#error"}, options)) == 5
    with pytest.raises(ValueError, match="use -I"):
        load("", options=[f"-iquote{tmp_path}"])


def test_a_given_header_replaces_only_a_file_beside_the_source(load):
    files = {"sub/a.h": '#include "x.h"', "sub/x.h": "#define SUB 2", "x.h": "#error replaced"}
    headers = {"x.h": "#define GIVEN 3", "included/0.h": "#define V (SUB + GIVEN)"}
    main = '#include "sub/a.h"\n#include "./x.h"\n#include "included/0.h"'
    assert_value(load(main, files, headers=headers), 5)


def test_given_headers_find_their_neighbours_first(load):
    headers = {"a/a.h": '#include "lib.h"', "a/lib.h": "#define V 7"}
    assert_value(load('#include "a/a.h"', headers=headers), 7)


@pytest.mark.linux
def test_pragma_once_holds_through_cycles_and_links(load, tmp_path):
    (tmp_path / "link.h").symlink_to("a.h")
    files = {
        "a.h": '#pragma once\n#include "b.h"\nconstexpr int a = b + 1;',
        "b.h": '#pragma once\n#include "./a.h"\nconstexpr int b = 4;',
    }
    assert_value(load('#include "a.h"\n#include "link.h"\n#define V a', files), 5)


def test_a_macro_s_has_include_looks_beside_the_file_that_uses_it(load):
    files = {"sub/a.h": '#define A __has_include("five.h")'}
    assert_value(load('#include "sub/a.h"\n' + five_if("A"), files), 5)
    files["sub/a.h"] += "\n#if A\n#error five.h is not beside this file\n#endif"
    assert_value(load('#include "sub/a.h"\n' + five_if("A"), files), 5)


@pytest.mark.parametrize(
    ("main", "keywords"),
    [
        ('#define N "five.h"\n' + five_if("__has_include(N)"), {}),
        ("\n" + five_if("__has_include(N)"), {"defines": {"N": "<lib.h>"}}),
        ("\n" + five_if("__has_include(N)"), {"options": ['-DN="five.h"']}),
        ("#define S(x) #x\n" + five_if("__has_include(S(five.h))"), {}),
        ("\n#define HAS(x) __has_include(<x.h>)\n" + five_if("HAS(lib)"), {}),
        ("\n#define HAS(x) __has_include(#x)\n" + five_if("HAS(five.h)"), {}),
        (five_if("A"), {"defines": {"A": '__has_include("five.h")'}}),
    ],
    ids=ascii,
)
def test_has_include_sees_a_file_whose_name_is_computed(load, main, keywords):
    assert_value(load(main, **keywords), 5)


@pytest.mark.parametrize(
    ("main", "keywords"),
    [
        ('#define NAME "five.h"\n#include NAME', {}),
        ("#define NAME <lib.h>\n#include NAME", {}),
        ('#define NAME "math.h"\n#include NAME', {"files": {"math.h": FIVE}}),
        ("\n#include NAME", {"defines": {"NAME": "OTHER", "OTHER": '"five.h"'}}),
        ("#define S(x) #x\n#include S(five.h)", {}),
        ("#define S(x) #x\n#include S(sub/a.h)", {"files": {"sub/a.h": "#include S(../five.h)"}}),
        ("#define PICK(x) N##x\n#include PICK(1)", {"defines": {"N1": '"five.h"'}}),
    ],
    ids=ascii,
)
def test_a_file_whose_name_is_computed_is_included(load, main, keywords):
    assert_value(load(main, **keywords), 5)


@pytest.mark.parametrize("line", ['#include "{}"', "#define S(x) #x\n#include S({})"])
def test_a_file_with_an_absolute_name_enters_the_key(tmp_path, line):
    source = line.format(tmp_path.as_posix() + "/a.h") + "\n" + HEADER + KERNEL
    (tmp_path / "a.h").write_text('#include "b.h"')
    for value in (1, 2):
        (tmp_path / "b.h").write_text(f"#define V {value}")
        assert_value(ds_jit.Program(source), value)


def test_each_target_gets_its_own_headers(load):
    main = """
        #define S_(x) #x
        #define S(x) S_(x)
        #if __CUDA_ARCH__ == 750
        #include "turing.h"
        #elif defined(__CUDA_ARCH__)
        #include S(gpu/__CUDA_ARCH__.h)
        #else
        #include S(five.h)
        #endif"""
    files = {"turing.h": "#error on Turing", "gpu/800.h": "#error on Ampere", "gpu/900.h": FIVE}
    program = load(main, files)
    assert cpu_value(program) == 5
    assert [each["target"] for each in program.kernel("k").compile(arch="9.0")] == ["sm_90"]
    for arch, name in (("7.5", "Turing"), ("8.0", "Ampere")):
        with pytest.raises(ds_jit.CompileError, match=f"on {name}"):
            program.kernel("k").compile(arch=arch)


@pytest.mark.parametrize("name", ['"new.h"', "S(new.h)"])
def test_a_new_file_is_seen_where_it_shadows_or_is_tested_for(load, name):
    main = f"#define S(x) #x\n#if __has_include({name})\n#include {name}\n#endif"
    assert cpu_value(load(main)) == 0
    for value, path in enumerate(["inc2/new.h", "inc/new.h", "new.h"], 1):
        assert cpu_value(load(main, {path: f"#define V {value}"})) == value


def test_a_file_that_nothing_includes_stays_out_of_the_key(load):
    main = '#define LOG "log.txt"\n// #include "old.h"\n#define NAME "five.h"\n#include NAME'
    before = load(main).__getstate__()
    assert load(main, {"log.txt": "", "old.h": "", "inc/other.h": ""}).__getstate__() == before


@pytest.mark.parametrize("name", ['"Five.H"', "<LIB.h>", r'"SUB\a.h"', r'"sub\..\five.h"'])
def test_a_name_as_windows_takes_it_is_found(load, name):
    assert_value(load(f"#include {name}", {"sub/a.h": '#include "../FIVE.h"'}), 5)


@pytest.mark.linux
def test_a_name_in_another_case_hides_none_of_the_compiler_s_headers(load):
    files = {"inc/Float.h": "#error", "Math.h": "#error"}
    assert_value(load('#include <float.h>\n#include "math.h"\n#include <lib.h>', files), 5)


@pytest.mark.parametrize("name", ['"empty/../five.h"', "<../five.h>", '"./inc/../inc/lib.h"'])
def test_a_name_may_pass_through_a_folder_with_no_header_of_its_own(load, name):
    assert_value(load(f"#include {name}", {"empty/notes.txt": ""}), 5)


@pytest.mark.parametrize("operand", ["NAME", "S(given/five.h)"])
def test_a_computed_name_may_be_that_of_a_given_header(load, operand):
    main = f'#define NAME "given/five.h"\n#define S(x) #x\n#include {operand}'
    assert cpu_value(load(main, headers={"given/five.h": FIVE})) == 5


# Each ends in the byte of a backslash. The bytes before it are partly or wholly valid UTF-8.
LAST_WORDS = [("表", "sjis"), ("可能", "sjis"), ("ﾂ能", "sjis"), ("乗", "gbk"), ("許功", "big5")]


@pytest.mark.parametrize("ending", ["\n", " \t\n", "\r\n", "\r"], ids=ascii)
@pytest.mark.parametrize("line", ["// {}", "#pragma region {}"])
@pytest.mark.parametrize(("word", "encoding"), LAST_WORDS, ids=ascii)
def test_a_letter_that_would_hide_the_next_line_is_refused(load, word, encoding, line, ending):
    with pytest.raises(ValueError, match=r"main\.cu:2: .*next line.*save it as UTF-8"):
        load(f"\n{line.format(word)}{ending}{FIVE}".encode(encoding))


@pytest.mark.parametrize(("word", "encoding"), LAST_WORDS, ids=ascii)
def test_the_same_letters_do_no_harm_where_they_hide_nothing(load, word, encoding):
    header = f"// {word}\n// {word} \n\n/* {word}\n{word}*/\n#if 0\n'{word}.'\n#endif\n// {word}"
    files = {"a.h": header.encode(encoding), "b.h": f"// {word}\n".encode(encoding)}
    assert_value(load('#include "a.h"\n#include "b.h"\n#include "five.h"', files), 5)


def test_a_comment_that_the_compilers_end_differently_is_refused(load):
    with pytest.raises(ValueError, match=r"main\.cu:1: .*remove the backslash"):
        load(f"// C:\\ \n{FIVE}")


@pytest.mark.parametrize("code", ['auto a = "é";', "int a = 'é';", 'auto a = R"(é)";', "int é;"])
def test_other_bytes_than_utf_8_in_code_are_refused(load, code):
    with pytest.raises(ValueError, match=r"main\.cu:2: .*save it as UTF-8"):
        load(f"// é\n{code}".encode("cp1252"))
    escaped = code.replace("é", "\udce9")
    with pytest.raises(ValueError, match=r"program:1: .*not UTF-8"):
        ds_jit.Program(escaped)
    with pytest.raises(ValueError, match=r"value of A: .*not UTF-8"):
        ds_jit.Program("", defines={"A": escaped})


def test_utf_8_in_a_literal_keeps_its_bytes(load):
    assert_value(load('#define V sizeof("é\\\né")'), 5)


@pytest.mark.parametrize(
    "content",
    [
        FIVE.encode("utf-16"),
        'auto a = "é";'.encode("cp1252"),
        pytest.param(None, marks=pytest.mark.linux, id="unreadable"),
    ],
    ids=ascii,
)
def test_a_bad_header_matters_only_if_it_is_compiled(load, tmp_path, content):
    files = {"guarded.h": '#ifndef G\n#define G\n#include "bad.h"\n#endif'}
    if content is None:
        (tmp_path / "bad.h").symlink_to("/proc/self/mem")  # Even root cannot read its start.
    else:
        files["bad.h"] = content
    main = f'#ifdef USE\n#include "guarded.h"\n#endif\n{FIVE}'
    assert_value(load(main, files), 5)
    remedy = "(save it as UTF-8|make it readable)"
    for on_gpu in (False, True):
        with pytest.raises(ds_jit.CompileError, match=rf"bad\.h[:(]1\b.*{remedy}"):
            load(main, files, defines={"USE": 1}).kernel("k")._parameters(True, on_gpu)
    place = r"(bad\.h|mem):1, included at .*guarded\.h:3"
    with pytest.raises(ValueError, match=f"{place}: .*{remedy}"):
        load(f'{main}#include "guarded.h"', files)


@pytest.mark.parametrize(
    "decoy",
    [
        'auto a = R"(\n__global__ void k(\n)";',
        "// \\\n__global__ void k(",
        "auto a = '\"'; /* \" __global__ void k( */",
    ],
    ids=ascii,
)
def test_a_kernel_s_declaration_is_looked_for_in_code_only(decoy):
    program = ds_jit.Program(f"{HEADER}{decoy}\n{FIVE}{KERNEL}")
    assert program.kernel("k")._portable
    with pytest.raises(ds_jit.CompileError, match="absent"):
        program.kernel("absent")[1](torch.zeros(1))


def test_no_source_takes_quadratic_time(tmp_path):
    for number in range(3000):
        (tmp_path / f"{number}.h").write_text(f'#pragma once\n#include "{number + 1}.h"\n')
    script = r"""
        import sys, ds_jit
        pieces = ["/* x\n", '"\\', "'\\", 'R"(', "k(", "k ", " ", "\\ ", "\\\n", "1'", "1.", "<"]
        pieces += ["// \udce9\n", "__has_include(", "__has_include(<", "__global__ ", "/**/"]
        lines = ['#include "0.h"\n', "#if A\n", "#define A B\n#if __has_include(C)\n"]
        sources = [f"{piece * 100_000}\n#if {piece * 30_000}" for piece in pieces]
        for source in sources + [line * 20_000 for line in lines]:
            ds_jit.Program(source, options=["-I."]).kernel("k")
    """
    python(script, cwd=tmp_path, timeout=600 if os.name == "nt" else 120)  # Wine is slow.


def random_source(choose):
    """Valid C++ that includes some of bit0.h to bit11.h, and only seems to include the others."""

    def noise():
        return "".join(choose(["/* ", "//", "'", '"', 'R"(', "#", " ", "1'"]) for _ in range(3))

    def gap():
        return choose(["", " ", "\t", "\f", "/**/", f"/* {noise()} \n */"])

    def with_splices(text):
        return "".join(letter + choose([""] * 15 + ["\\\n"]) for letter in text)

    lines = []
    for bit in range(12):
        name = choose([f'"bit{bit}.h"', f"<bit{bit}.h>"])
        include = f"{choose(['#', '%:'])}include {name}"
        quoted = noise().replace('"', '\\"')
        test = f"#if {gap()}__has_include{gap()}({gap()}{name}{gap()})"
        spliceable = [
            f"{gap()}#{gap()}include{gap()}{name}{gap()}",
            f"{test}\n{include}\n#endif",
            f"// {noise()}\n{include}",
            f'auto a{bit} = "{quoted}";\n{include}',
            f"int a{bit} = '\"' + 1'0; /* {noise()} \n{include}\n*/",
            f"// {noise()} \\\n{include}",
        ]
        raw = f'auto a{bit} = R"x({noise()})"\n{include}\n)x";'
        lines.append(choose([raw, *map(with_splices, spliceable)]))
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(12))
def test_random_sources_include_what_the_compiler_would(load, seed):
    files = {f"inc/bit{bit}.h": f"#define BIT{bit}" for bit in range(12)}
    main = random_source(random.Random(seed).choice) + "\nconstexpr int bits = 0\n"
    main += "".join(f"#ifdef BIT{bit}\n+ {1 << bit}\n#endif\n" for bit in range(12))
    main += ";\n#define V bits\n"
    program = load(main, files)

    headers = {name.removeprefix("inc/"): text for name, text in files.items()}
    expected = int(cpu_value(ds_jit.Program(main + HEADER + KERNEL, headers=headers)))
    assert_value(program, expected)
