OPENQASM 2.0;
include "qelib1.inc";
gate layer(s, t) a, b, c { ry(s) a; ry(t) b; ry(s + t) c; cx a, b; cx b, c; }
qreg q[3];
layer(0.3, 1.1) q[0], q[1], q[2];
layer(2.2, 0.7) q[0], q[1], q[2];
layer(1.4, 2.9) q[0], q[1], q[2];
