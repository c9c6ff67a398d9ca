/* Code as kernel text. Instruction n computes the variable tn; inputs and constants are written
 * where they are used. */
#include "emit.h"

#include <math.h>
#include <string.h>

/* Shorter kernels wait for memory rather than for their own results, and longer ones would take too
 * long to compile. */
enum { INTERLEAVED_FROM = 40, INTERLEAVED_TO = 300, MOST_LEAD = 3 };

typedef struct writer {
    FILE *file;
    const rk_code *code;
    const char *real;
    const rk_code_stage *stage;
    bool in_function; /* in a fold's term, where all that comes from outside is a parameter */
    uint8_t leads[INTERLEAVED_TO]; /* for RK_EARLY, or 0 */
} writer;

static const char *text_of(rk_op op)
{
#define TEXT(op, name, text) #text,
    static const char *const texts[] = {RK_PRIMITIVES(TEXT) RK_CHECKS(TEXT)};
    return texts[op];
}

static bool is_leaf(const rk_instruction *x)
{
    return x->operands[0] < 0;
}

static void write_constant(const writer *w, double x)
{
    char digits[RK_NUMBER_SIZE];
    if (isnan(x) || isinf(x)) {
        fprintf(w->file, "(%s)%s", w->real,
                isnan(x) ? "RK_NAN"
                : x > 0  ? "RK_INFINITY"
                         : "-RK_INFINITY");
        return;
    }
    rk_shortest(digits, x, !w->code->in_double);
    fprintf(w->file, x < 0 ? "(%s%s%s)" : "%s%s%s", digits, strpbrk(digits, ".e") ? "" : ".0",
            w->code->in_double ? "" : "f");
}

static void write_arg(const writer *w, int index)
{
    const rk_arg *arg = &w->code->args[index];
    const char *place = arg->extent == RK_PER_ROW ? "[i]" : "[j]";
    fprintf(w->file, "%s%s", arg->name,
            w->code->by_rows && arg->role != RK_ROLE_PARAM ? place : "");
}

/* A comparison stays a bool within a stage over cells, so that a choice is one blend. */
static void write_operand(const writer *w, int n, bool as_condition)
{
    const rk_instruction *x = &w->code->instructions[n];
    const bool local = w->stage->cells && n >= w->stage->begin && !is_leaf(x);
    if (x->op == OP_CONSTANT) {
        write_constant(w, x->value);
    } else if (local && rk_op_compares(x->op) && !as_condition) {
        fprintf(w->file, "(t%d ? (%s)1 : 0)", n, w->real);
    } else if (local || w->in_function) {
        fprintf(w->file, "t%d", n);
    } else if (x->op == OP_CLASS) {
        fprintf(w->file, "(%s)col", w->real);
    } else if (is_leaf(x)) {
        fputs(w->code->in_double && w->code->args[x->index].type == RK_F32 ? "(double)" : "",
              w->file);
        write_arg(w, x->index);
    } else {
        fprintf(w->file, "t%d[i]", n);
    }
}

/* `text` is in the notation of operations.h, and has x's operands. */
static void write_text(const writer *w, const char *text, const rk_instruction *x)
{
    for (const char *c = text; *c; c++) {
        if (!strncmp(c, "F(", 2)) {
            const int length = (int)strcspn(c, ")");
            fprintf(w->file, "rk_%.*s%s", length - 2, c + 2, w->code->in_double ? "" : "f");
            c += length;
        } else if (*c >= 'A' && *c <= 'C') {
            write_operand(w, x->operands[*c - 'A'], x->op == OP_WHERE && *c == 'A');
        } else {
            fputc(*c, w->file);
        }
    }
}

static void write_expression(const writer *w, const rk_instruction *x)
{
    write_text(w, text_of(x->op), x);
}

/* A column's name, in quotes, is the only text of the user's here. It goes in as escapes. */
static void write_rule(const writer *w, const char *rule)
{
    bool quoted = false;
    for (; *rule; rule++) {
        quoted ^= *rule == '\'';
        fprintf(w->file, quoted && *rule != '\'' ? "\\%03o" : "%c", (unsigned char)*rule);
    }
}

static void write_statement(const writer *w, int n, const char *indent)
{
    const rk_instruction *x = &w->code->instructions[n];
    fputs(indent, w->file);
    if (x->op == OP_STORE) {
        fputs(w->code->by_rows ? "" : "*", w->file);
        write_arg(w, x->index);
        fputs(w->code->in_double && w->code->args[x->index].type == RK_F32 ? " = (float)" : " = ",
              w->file);
        write_operand(w, x->operands[0], false);
    } else if (rk_op_checks(x->op)) {
        fputs("RK_REQUIRE(", w->file);
        write_expression(w, x);
        fputs(", ", w->file);
        write_operand(w, x->operands[1], false);
        fputs(", \"", w->file);
        write_rule(w, w->code->rules[x->index]);
        fputs("\")", w->file);
    } else {
        if (w->stage->cells)
            fprintf(w->file, "const %s t%d = ", rk_op_compares(x->op) ? "bool" : w->real, n);
        else
            fprintf(w->file, "t%d[i] = ", n);
        const int lead = n < INTERLEAVED_TO ? w->leads[n] : 0;
        if (lead)
            fprintf(w->file, "RK_EARLY(%d, ", lead);
        write_expression(w, x);
        fputs(lead ? ")" : "", w->file);
    }
    fputs(";\n", w->file);
}

/* ---- The last stage of a gradient in float, whose checks hide behind a single test ---- */

/* The first instruction of the stage from n on whose operation is in a range, or the stage's end.
 */
static int next_of(const writer *w, int n, rk_op first, rk_op last)
{
    while (n < w->stage->end &&
           (w->code->instructions[n].op < first || w->code->instructions[n].op > last))
        n++;
    return n;
}

#define EACH(n, first, last)                                                  \
    for (int n = next_of(w, w->stage->begin, first, last); n < w->stage->end; \
         n = next_of(w, n + 1, first, last))

static bool is_screened(const writer *w)
{
    return !w->code->in_double && w->stage->cells &&
           next_of(w, w->stage->begin, OP_WEIGH, OP_WEIGH) < w->stage->end;
}

/* 0 times a sum is NaN unless all its terms are finite. An infinite weight spoils the results. */
static void write_screen(const writer *w, const char *indent)
{
    const char *plus = "";
    fprintf(w->file, "%sconst bool sound = (rk_fmaf(", indent);
    EACH(n, OP_IS_FLOAT, OP_IS_FLOAT)
    {
        fputs(plus, w->file);
        write_operand(w, w->code->instructions[n].operands[0], false);
        plus = " + ";
    }
    fputs(w->code->by_rows ? ", 0, 0) >= 0)" : " + margin, 0, weight) >= 0)", w->file);
    EACH(n, OP_IS_NUMBER, OP_IS_NUMBER)
    {
        /* Infinity is ordinary in a column, and in the margin of a class that cannot occur. */
        const rk_instruction *x = &w->code->instructions[n];
        if (w->code->by_rows || w->code->instructions[x->operands[0]].op != OP_MARGIN) {
            fputs(" & ", w->file);
            write_expression(w, x);
        }
    }
    fprintf(w->file, ";\n%sif (!RK_SHORTCUT(sound)) {\n", indent);
}

static void write_screened(const writer *w, const char *indent)
{
    char inner[16];
    (void)snprintf(inner, sizeof inner, "%s    ", indent);
    EACH(n, OP_NEG, OP_IS_NUMBER - 1)
    {
        if (w->code->instructions[n].op == OP_WEIGH) {
            fprintf(w->file, "%sfloat t%d = ", indent, n);
            write_text(w, "F(fma)(A, B, 0);\n", &w->code->instructions[n]);
        } else {
            write_statement(w, n, indent);
        }
    }
    write_screen(w, indent);
    EACH(n, OP_WEIGH, OP_WEIGH)
    {
        fprintf(w->file, "%st%d = ", inner, n);
        write_text(w, "A == 0 ? 0 : ", &w->code->instructions[n]);
        fprintf(w->file, "t%d;\n", n);
    }
    EACH(n, OP_IS_NUMBER, OP_IS_CLASS) write_statement(w, n, inner);
    fprintf(w->file, "%s}\n", indent);
    EACH(n, OP_STORE, OP_STORE) write_statement(w, n, indent);
}

static void write_statements(const writer *w, const char *indent)
{
    if (is_screened(w)) {
        write_screened(w, indent);
        return;
    }
    for (int n = w->stage->begin; n < w->stage->end; n++)
        if (!is_leaf(&w->code->instructions[n]) && !rk_op_folds(w->code->instructions[n].op))
            write_statement(w, n, indent);
}

/* ---- Folds, whose terms must be expressions, and so are functions ---- */

static const rk_instruction *fold_of(const writer *w)
{
    const rk_instruction *last = &w->code->instructions[w->stage->end - 1];
    return rk_op_folds(last->op) ? last : NULL;
}

static void write_term_header(const writer *w)
{
    bool taken[RK_MAX_INSTRUCTIONS] = {false};
    const char *comma = "";
    fprintf(w->file, "term%d(", w->stage->end - 1);
    for (int n = w->stage->begin; n < w->stage->end; n++)
        for (int k = 0; k < 3 && w->code->instructions[n].operands[k] >= 0; k++) {
            const int operand = w->code->instructions[n].operands[k];
            const rk_instruction *x = &w->code->instructions[operand];
            if (taken[operand] || x->op == OP_CONSTANT ||
                (operand >= w->stage->begin && !is_leaf(x)))
                continue;
            taken[operand] = true;
            fprintf(w->file, w->in_function ? "%s%s " : "%s", comma, w->real);
            write_operand(w, operand, false);
            comma = ", ";
        }
    fputc(')', w->file);
}

static void write_term(const writer *w)
{
    fprintf(w->file, "RK_INLINE %s ", w->real);
    write_term_header(w);
    fputs("\n{\n", w->file);
    write_statements(w, "    ");
    fputs("    return ", w->file);
    write_operand(w, fold_of(w)->operands[0], false);
    fputs(";\n}\n\n", w->file);
}

static void write_step(const writer *w)
{
    if (fold_of(w)) {
        fprintf(w->file, "    RK_ROW_%s(%s, t%d, ", fold_of(w)->op == OP_ROW_SUM ? "SUM" : "MAX",
                w->real, w->stage->end - 1);
        write_term_header(w);
        fputs(");\n", w->file);
        return;
    }
    for (int n = w->stage->begin; !w->stage->cells && n < w->stage->end; n++) {
        const rk_instruction *x = &w->code->instructions[n];
        if (!is_leaf(x) && x->op != OP_STORE && !rk_op_checks(x->op))
            fprintf(w->file, "    RK_ROW_VAR(%s, t%d);\n", w->real, n);
    }
    fprintf(w->file, "    %s {\n", w->stage->cells ? "RK_CELLS" : "RK_ROWS");
    write_statements(w, "        ");
    fputs("    }\n", w->file);
}

static void write_declaration(const writer *w, const rk_arg *arg)
{
    const char *macro = arg->role == RK_ROLE_OUT    ? "RK_OUT"
                        : arg->extent == RK_PER_ROW ? "RK_ROW_IN"
                                                    : "RK_IN";
    const char *type = arg->type == RK_F64 ? "double" : "float";
    fputs(",\n    ", w->file);
    if (arg->role == RK_ROLE_PARAM)
        fprintf(w->file, "RK_PARAM(%s, %s)", w->real, arg->name);
    else if (arg->role == RK_ROLE_SUM)
        fprintf(w->file, "RK_FOLD_SUM(double, %s)", arg->name);
    else if (!(arg->flags & RK_ARG_CONVERTED))
        fprintf(w->file, "RK_OPTIONAL(RK_%sOUT(double, %s), 0)",
                arg->extent == RK_PER_ROW ? "ROW_" : "", arg->name);
    else if (arg->flags & RK_ARG_OPTIONAL)
        fprintf(w->file, "RK_OPTIONAL(RK_CONVERTED(%s(%s, %s)), %g)", macro, type, arg->name,
                arg->fallback);
    else
        fprintf(w->file, "RK_CONVERTED(%s(%s, %s))", macro, type, arg->name);
}

/* ---- Hints ---- */

/* Whether it is a long chain of dependent operations. */
static bool is_slow(rk_op op)
{
    return op == OP_POW || (op >= OP_EXP && op <= OP_ERFCX) ||
           (op >= OP_SHARE && op <= OP_LOG1P_01);
}

/* Each slow function of a row's values gets one lead less than those that it needs. Returns whether
 * there is any. */
static bool choose_leads(writer *w)
{
    int depths[INTERLEAVED_TO]; /* the slow functions on the longest way to it; -1 if uniform */
    bool any = false;
    for (int n = 0; n < w->code->count; n++) {
        const rk_instruction *x = &w->code->instructions[n];
        depths[n] = is_leaf(x) && x->op != OP_CONSTANT && x->op != OP_PARAMETER ? 0 : -1;
        for (int k = 0; k < 3 && x->operands[k] >= 0; k++)
            depths[n] = depths[x->operands[k]] > depths[n] ? depths[x->operands[k]] : depths[n];
        if (depths[n] < 0 || depths[n] == MOST_LEAD || !is_slow(x->op))
            continue;
        w->leads[n] = (uint8_t)(MOST_LEAD - depths[n]++);
        any = true;
    }
    return any;
}

static void write_hints(writer *w)
{
    FILE *file = w->file;
    const rk_code *code = w->code;
    if (code->by_rows && code->in_double)
        fputs("#define RK_MATH_CALL_DOUBLES\n", file);
    if (code->by_rows || code->in_double || code->count > INTERLEAVED_TO)
        return;
    if (code->count >= INTERLEAVED_FROM)
        fputs(choose_leads(w) ? "#define RK_PIPELINE\n" : "#define RK_INTERLEAVE\n", file);
    for (const rk_instruction *x = code->instructions; x < code->instructions + code->count; x++)
        if (x->op == OP_SQUARE) {
            const rk_arg *exponent = &code->args[code->instructions[x->operands[0]].index];
            fprintf(file, "#define RK_EXPONENT %s\n", exponent->name);
            return;
        }
}

void rk_emit_kernel(FILE *file, const rk_code *code, const char *name)
{
    const rk_code_stage *const end = code->stages + code->stage_count;
    writer w = {file, code, code->in_double ? "double" : "float", code->stages, true, {0}};
    write_hints(&w);
    fputs("#include <rowkern/kernel.h>\n\n", file);
    for (; w.stage < end; w.stage++)
        if (fold_of(&w))
            write_term(&w);

    w.in_function = false;
    fprintf(file, "%s(%s", code->by_rows ? "RK_ROW_KERNEL" : "RK_KERNEL", name);
    for (int a = 1; a < code->arg_count; a++)
        write_declaration(&w, &code->args[a]);
    fputs(")\n{\n", file);
    for (w.stage = code->stages; w.stage < end; w.stage++) {
        if (code->by_rows)
            write_step(&w);
        else
            write_statements(&w, "    ");
    }
    fputs("}\n", file);
}
