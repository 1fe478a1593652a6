package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
)

// An operand's number is its index in the list that instrument returns.
type operand struct {
	file, function, text string
	line                 int
	// key names it in the cache, and outlasts edits elsewhere in its file.
	key string
	// decides says that switching it off changes its condition's value in some test.
	decides  bool
	caughtBy string
}

// switches is added to each instrumented package. The operands that OPERANDS_OFF
// lists are switched off. With OPERANDS_RECORD, each condition is evaluated again
// without each operand that stood in its way, and those that change its value are printed.
const switches = `package %s

import ("os"; "strconv"; "strings")

var operandOpposed, operandDecides [%[2]d]bool

var operandOff, operandsRecorded = func() (off [%[2]d]bool, recorded bool) {
	for _, field := range strings.Fields(os.Getenv("OPERANDS_OFF")) {
		id, _ := strconv.Atoi(field)
		off[id] = true
	}
	return off, os.Getenv("OPERANDS_RECORD") != ""
}()

func operandValue(without, id int, neutral, value bool) bool {
	if value == neutral || id == without || operandOff[id] {
		return neutral
	}
	operandOpposed[id] = true
	return value
}

func operandCondition(condition func(without int) bool, first, end int) bool {
	value := condition(-1)
	for id := first; operandsRecorded && id < end; id++ {
		if operandOpposed[id] && !operandDecides[id] && operandChanges(condition, id, value) {
			operandDecides[id] = true
			println("\noperand decides:", id)
		}
		operandOpposed[id] = false
	}
	return value
}

func operandChanges(condition func(without int) bool, id int, value bool) (changes bool) {
	defer func() { changes = recover() != nil || changes }()
	return condition(id) != value
}
`

// instrument writes copies of the files in which each operand can be switched
// off, and the overlay with which go builds from them. The tree is not touched.
func instrument(files []string, work string) (operands []operand, overlay string, err error) {
	sources, packages := map[string][]byte{}, map[string]string{}
	for _, path := range files {
		r := rewriter{path: filepath.ToSlash(filepath.Clean(path)), operands: operands, repeats: map[string]int{}}
		if packages[filepath.Dir(path)], err = r.file(); err != nil {
			return nil, "", err
		}
		sources[path], operands = r.out.Bytes(), r.operands
	}
	if len(operands) == 0 {
		return nil, "", errors.New("found no && or ||: run this from the top of the repository")
	}
	for dir, name := range packages {
		sources[filepath.Join(dir, "operand_switches.go")] = fmt.Appendf(nil, switches, name, len(operands))
	}
	replace := map[string]string{}
	for path, source := range sources {
		replace[path] = filepath.Join(work, fmt.Sprint(len(replace), ".go"))
		err = errors.Join(err, os.WriteFile(replace[path], source, 0o600))
	}
	encoded, _ := json.Marshal(struct{ Replace map[string]string }{replace})
	overlay = filepath.Join(work, "overlay.json")
	return operands, overlay, errors.Join(err, os.WriteFile(overlay, encoded, 0o600))
}

// A rewriter copies one file, and wraps its conditions and their operands in calls. Lines keep their numbers.
type rewriter struct {
	path, function string
	positions      token.FileSet
	source         []byte
	copied         int
	out            bytes.Buffer
	operands       []operand
	repeats        map[string]int
}

func (r *rewriter) file() (packageName string, err error) {
	if r.source, err = os.ReadFile(r.path); err != nil {
		return "", err
	}
	file, err := parser.ParseFile(&r.positions, r.path, r.source, parser.SkipObjectResolution)
	if err != nil {
		return "", err
	}
	for _, declaration := range file.Decls {
		r.function = "var"
		if f, ok := declaration.(*ast.FuncDecl); ok {
			if r.function = f.Name.Name; f.Recv != nil {
				r.function = strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*") + "." + r.function
			}
		}
		r.conditions(declaration)
	}
	r.insert(file.FileEnd, "")
	return file.Name.Name, nil
}

func (r *rewriter) offset(at token.Pos) int { return r.positions.Position(at).Offset }

func (r *rewriter) insert(at token.Pos, text string) {
	r.out.Write(r.source[r.copied:r.offset(at)])
	r.out.WriteString(text)
	r.copied = r.offset(at)
}

// logical is the && or || that e is, within any parentheses and negations, or nil.
func logical(e ast.Expr) *ast.BinaryExpr {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		return logical(e.X)
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			return e
		}
	}
	return nil
}

// conditions wraps each outermost && or || beneath the node.
func (r *rewriter) conditions(node ast.Node) {
	ast.Inspect(node, func(node ast.Node) bool {
		condition, ok := node.(*ast.BinaryExpr)
		if !ok || logical(condition) == nil {
			return true
		}
		first := len(r.operands)
		r.insert(condition.Pos(), " operandCondition(func(operandWithout int) bool { return ")
		r.chain(condition, condition.Op)
		r.insert(condition.End(), fmt.Sprintf(" }, %d, %d)", first, len(r.operands)))
		return false
	})
}

// chain wraps the operands of a run of one operator. In a && (b || c) there are four: a, (b || c), b and c.
func (r *rewriter) chain(e ast.Expr, operator token.Token) {
	if link, ok := e.(*ast.BinaryExpr); ok && link.Op == operator {
		r.chain(link.X, operator)
		r.chain(link.Y, operator)
		return
	}
	text := operator.String() + " " + strings.Join(strings.Fields(string(r.source[r.offset(e.Pos()):r.offset(e.End())])), " ")
	key := r.path + " " + r.function + " " + text
	r.repeats[key]++
	r.insert(e.Pos(), fmt.Sprintf("operandValue(operandWithout, %d, %t, ", len(r.operands), operator == token.LAND))
	r.operands = append(r.operands, operand{
		file: r.path, function: r.function, text: text, line: r.positions.Position(e.Pos()).Line, key: fmt.Sprint(key, " #", r.repeats[key]),
	})
	if inner := logical(e); inner != nil {
		r.chain(inner, inner.Op)
	} else {
		r.conditions(e)
	}
	r.insert(e.End(), ")")
}
