"""Gates that are defined in OpenQASM itself. Each is exact, global phase included."""

#: The table's gates that the original ``qelib1.inc`` lacks. Each uses only those above it.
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
    "ryy": "gate ryy(t) a,b { sdg a; sdg b; rxx(t) a,b; s a; s b; }",
    "rzx": "gate rzx(t) a,b { h b; rzz(t) a,b; h b; }",
    "iswap": "gate iswap a,b { swap a,b; cz a,b; s a; s b; }",
    "ecr": "gate ecr a,b { rzx(pi/2) a,b; x a; }",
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

#: Amazon Braket exports OpenQASM 3 with these names, and defines none of them.
BRAKET = """
gate i a { id a; }
gate si a { sdg a; }
gate ti a { tdg a; }
gate v a { sx a; }
gate vi a { sxdg a; }
gate phaseshift(t) a { p(t) a; }
gate prx(t,f) a { rz(-f) a; rx(t) a; rz(f) a; }
gate gpi(f) a { rz(-f) a; x a; rz(f) a; }
gate gpi2(f) a { prx(pi/2,f) a; }
gate cnot a,b { cx a,b; }
gate ccnot a,b,c { ccx a,b,c; }
gate cv a,b { csx a,b; }
gate cphaseshift(t) a,b { cp(t) a,b; }
gate cphaseshift01(t) a,b { x a; cp(t) a,b; x a; }
gate cphaseshift10(t) a,b { cphaseshift01(t) b,a; }
gate cphaseshift00(t) a,b { x b; cphaseshift01(t) a,b; x b; }
gate pswap(t) a,b { swap a,b; cx a,b; p(t) b; cx a,b; }
gate xx(t) a,b { rxx(t) a,b; }
gate yy(t) a,b { ryy(t) a,b; }
gate zz(t) a,b { rzz(t) a,b; }
gate xy(t) a,b { rxx(-t/2) a,b; ryy(-t/2) a,b; }
gate ms(f,g,t) a,b { rz(-f) a; rz(-g) b; rxx(t) a,b; rz(f) a; rz(g) b; }
"""

#: The files that may be included, each with the gates that it adds to the table's.
INCLUDES = {
    "qelib1.inc": "",
    "stdgates.inc": "",
    "hqslib1.inc": """
gate Rz(t) a { rz(t) a; }
gate U1q(t,f) a { rz(-f) a; rx(t) a; rz(f) a; }
gate ZZ a,b { rzz(pi/2) a,b; }
gate RZZ(t) a,b { rzz(t) a,b; }
gate Rxxyyzz(x,y,z) a,b { rxx(x) a,b; ryy(y) a,b; rzz(z) a,b; }
gate cs a,b { cp(pi/2) a,b; }
gate csdg a,b { cp(-pi/2) a,b; }
""",
}
