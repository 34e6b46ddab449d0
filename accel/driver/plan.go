package driver

import (
	"context"
	"encoding/json"
	"errors"
)

// ErrSkip is how an optional interface declines one request, as in database/sql/driver.
// The caller then does the work another way. A method that may return it says so.
var ErrSkip = errors.New("the driver declines this request")

// Planner is a Device that runs whole operations by itself, as with a vendor's
// library for matrix products. It lists [FeaturePlans].
type Planner interface {
	// Plan prepares an operation for any number of RunPlan commands, until Release.
	// It returns [ErrSkip] for an operation that it does not know, or would not do well.
	Plan(ctx context.Context, op Operation) (Handle, error)
}

// Operation is what a plan computes, apart from its operands.
type Operation struct {
	// Name says which operation it is, and so what Params and the operands mean.
	Name string `json:"name"`
	// Params are its shapes, types and options. A driver must decline one that has a field it does not know.
	Params json.RawMessage `json:"params,omitempty"`
}

// PlanRun is one run of a plan.
type PlanRun struct {
	Plan     Handle
	Operands []Operand
}

// Operand is an argument of a plan's run. For a buffer, Read and Written say how the run uses it.
type Operand struct {
	Arg
	Read, Written bool
}
