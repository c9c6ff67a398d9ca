/* The operations of a formula's graph. Their C text is the one definition that constant folding,
 * the interpreter and the generated kernels share: A, B and C are the operands, and F(name) is the
 * math function of the kernel's precision. */
#ifndef RK_FORMULA_OPERATIONS_H
#define RK_FORMULA_OPERATIONS_H

/* clang-format off */

/* X(operation, how a formula spells it, C text) */
#define RK_PRIMITIVES(X) \
    X(NEG,      "-",        -A) \
    X(ADD,      "+",        A + B) \
    X(SUB,      "-",        A - B) \
    X(MUL,      "*",        A * B) \
    X(DIV,      "/",        A / B) \
    X(POW,      "^",        F(pow)(A, B)) \
    X(LESS,     "<",        A < B) \
    X(AT_MOST,  "<=",       A <= B) \
    X(EQUAL,    "==",       A == B) \
    X(UNEQUAL,  "!=",       A != B) \
    X(WHERE,    "where",    A != 0 ? B : C) \
    X(MIN,      "min",      F(min)(A, B)) \
    X(MAX,      "max",      F(max)(A, B)) \
    X(ABS,      "abs",      F(abs)(A)) \
    X(SIGN,     "sign",     F(abs)(A) > 0 ? F(copysign)(1, A) : A) \
    X(SQRT,     "sqrt",     F(sqrt)(A)) \
    X(EXP,      "exp",      F(exp)(A)) \
    X(EXPM1,    "expm1",    F(expm1)(A)) \
    X(LOG,      "log",      F(log)(A)) \
    X(LOG1P,    "log1p",    F(log1p)(A)) \
    X(TANH,     "tanh",     F(tanh)(A)) \
    X(ERF,      "erf",      F(erf)(A)) \
    X(ERFC,     "erfc",     F(erfc)(A)) \
    /* In double kernels only. */ \
    X(LGAMMA,   "lgamma",   rk_lgamma(A)) \
    X(DIGAMMA,  "digamma",  rk_digamma(A)) \
    X(TRIGAMMA, "trigamma", rk_trigamma(A)) \
    /* The rest come from lowering, those from SQUARE on for float kernels only. */ \
    X(ERFCX,    "",         F(erfcx)(A)) \
    X(BY_SIGN,  "",         A < 0 ? B : C) \
    X(TIMES,    "",         A == 0 ? 0 : A * B) \
    X(TIMES_2,  "",         ((A == 0) | (B == 0)) ? 0 : A * B) \
    X(WEIGH,    "",         A == 0 ? 0 : A * B) /* TIMES, for a result */ \
    X(MUL_3,    "",         A * B * C) \
    X(MINOR,    "",         A < 1 ? A : 0) \
    X(LACK,     "",         A < 1 ? B - 1 : C) \
    X(RISE,     "",         F(max)(A, 0) + B) \
    X(FALL,     "",         B - F(min)(A, 0)) \
    X(FMA,      "",         F(fma)(A, B, C)) \
    X(FMS,      "",         F(fma)(A, B, -C)) \
    X(FNMA,     "",         F(fma)(-A, B, C)) \
    X(SQUARE,   "",         rk_math_square_orf(A, B, rk_expf(-A * C))) \
    X(SHARE,    "",         rk_math_normal_reciprocalf(1 + A)) \
    X(DECAY,    "",         rk_exp_nonpositivef(-rk_absf(A))) \
    X(LOG1P_01, "",         rk_fmaf(A * rk_poly_log1p_unitf(A), A, A))

/* A row is rejected, with B as the culprit, unless the text holds. */
#define RK_CHECKS(X) \
    X(IS_NUMBER, "", !F(isnan)(A)) \
    X(IS_FLOAT,  "", F(abs)(A) <= 0x1.fffffep127f) \
    X(IS_WEIGHT, "", (A >= 0) & (A < RK_INFINITY)) \
    X(IS_CLASS,  "", (A >= 0) & (A < C) & (F(floor)(A) == A))

/* Lowering replaces these. */
#define RK_COMPOSITES(X) \
    X(SIGMOID,  "sigmoid",  ) \
    X(SOFTPLUS, "softplus", ) \
    X(COSH,     "cosh",     ) \
    X(SINH,     "sinh",     ) \
    X(LOG_COSH, "logcosh",  ) \
    X(LOG_ERFC, "logerfc",  ) \
    X(MILLS,    "mills",    ) /* minus the derivative of logerfc */ \
    X(DAMP,     "exp",      ) /* a power of a sigmoid, which is taken not to overflow */ \
    X(OUTPUT,   "m",        ) /* the row's margin in column `value` */ \
    X(LOG_P,    "log(p)",   ) \
    X(TOP,      "top",      ) /* 1 in the first cell that holds the row's largest margin */ \
    X(TYPICAL,  "typical_distance", ) /* only printed: the geometric mean of |residual| */ \
    X(STAND_IN, "",         ) /* a hessian rule's name for a derivative */

/* Backends treat each of these in its own way. `value` is a constant, an index, or the slot that a
 * result is stored to. */
#define RK_SPECIALS(X) \
    X(CONSTANT,  "",       ) \
    X(PARAMETER, "",       ) \
    X(MARGIN,    "m",      ) \
    X(LABEL,     "y",      ) \
    X(WEIGHT,    "weight", ) \
    X(COLUMN,    "",       ) \
    X(CLASS,     "k",      ) /* the cell's column */ \
    X(AUTO,      "auto",   ) /* the weighted default hessian, from earlier passes */ \
    X(KEPT,      "",       ) /* what an earlier stage has stored */ \
    X(ROW_SUM,   "sum",    ) \
    X(ROW_MAX,   "rowmax", ) \
    X(STORE,     "",       )

/* clang-format on */

#define RK_OPERATIONS(X) RK_PRIMITIVES(X) RK_CHECKS(X) RK_COMPOSITES(X) RK_SPECIALS(X)

#define RK_ENUMERATE(op, ...) OP_##op,
typedef enum rk_op { RK_OPERATIONS(RK_ENUMERATE) } rk_op;
#undef RK_ENUMERATE

#endif
