"""The table's gates that the original ``qelib1.inc`` lacks, defined by those that it has.

Each is exact, global phase included, and uses only gates that stand above it.
"""

DEFINITIONS = {
    "u0": "gate u0(t) a { id a; }",
    "u": "gate u(t,f,l) a { u3(t,f,l) a; }",
    "p": "gate p(t) a { u1(t) a; }",
    "gphase": "gate gphase(t) a { u1(t) a; x a; u1(t) a; x a; }",
    "sx": "gate sx a { h a; s a; h a; }",
    "sxdg": "gate sxdg a { h a; sdg a; h a; }",
    "swap": "gate swap a,b { cx b,a; cx a,b; cx b,a; }",
    "cswap": "gate cswap a,b,c { cx b,c; ccx a,c,b; cx b,c; }",
    "crx": "gate crx(t) a,b { h b; crz(t) a,b; h b; }",
    "cry": "gate cry(t) a,b { cu3(t,0,0) a,b; }",
    "cp": "gate cp(t) a,b { cu1(t) a,b; }",
    "csx": "gate csx a,b { h b; cu1(pi/2) a,b; h b; }",
    "cu": "gate cu(t,f,l,g) a,b { u1(g) a; cu3(t,f,l) a,b; }",
    "rzz": "gate rzz(t) a,b { cx a,b; rz(t) b; cx a,b; }",
    "rxx": "gate rxx(t) a,b { cx a,b; rx(t) a; cx a,b; }",
    "rccx": "gate rccx a,b,c { cz a,c; ccx a,b,c; cu1(pi/2) a,b; }",
    "c3sqrtx": (
        "gate c3sqrtx a,b,c,d { h d; cu1(pi/4) c,d; ccx a,b,c; cu1(-pi/4) c,d; ccx a,b,c; "
        "cu1(pi/8) b,d; cx a,b; cu1(-pi/8) b,d; cx a,b; cu1(pi/8) a,d; h d; }"
    ),
    "c3x": "gate c3x a,b,c,d { c3sqrtx a,b,c,d; c3sqrtx a,b,c,d; }",
    "rc3x": (
        "gate rc3x a,b,c,d { cu1(pi/2) a,b; h d; ccx a,b,d; h d; c3x a,b,c,d; "
        "cu1(pi/4) b,c; cx a,b; cu1(-pi/4) b,c; cx a,b; cu1(pi/4) a,c; }"
    ),
    "c4x": (
        "gate c4x a,b,c,d,e { h e; cu1(pi/2) d,e; c3x a,b,c,d; cu1(-pi/2) d,e; c3x a,b,c,d; "
        "h e; c3sqrtx a,b,c,e; }"
    ),
}
