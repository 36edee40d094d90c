package main

import (
	"go/types"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

// check returns a module's incompatible changes since the export data in dir was
// recorded. A package that has gone is an error.
func check(module, dir string) ([]string, error) {
	folders, err := recorded(dir)
	if err != nil {
		return nil, err
	}
	var changes []string
	for _, folder := range folders {
		loaded, err := load(module, "./"+folder)
		if err != nil {
			return nil, err
		}
		current := loaded[0].Types
		released, err := readExport(filepath.Join(dir, folder+suffix), current.Path())
		if err != nil {
			return nil, err
		}
		for _, change := range apidiff.Changes(released, current).Changes {
			if !change.Compatible && isPromised(released, change) {
				changes = append(changes, folder+": "+change.Message)
			}
		}
	}
	return changes, nil
}

// isPromised reports whether a change is to a declaration that other modules could
// use: one whose released type names no internal type.
func isPromised(released *types.Package, change apidiff.Change) bool {
	name, member := subject(change)
	object := released.Scope().Lookup(name)
	if object == nil {
		return true
	}
	named, isDefined := object.Type().(*types.Named)
	if !isDefined || named.Obj() != object { // a function, variable, constant or alias
		return !namesInternal(object.Type())
	}
	if member == "" {
		switch named.Underlying().(type) {
		case *types.Struct, *types.Interface: // each of their members is a declaration of its own
			return true
		}
		return !namesInternal(named.Underlying())
	}
	found, _, _ := types.LookupFieldOrMethod(named, true, released, member)
	if found == nil { // a method that was added to an interface
		return true
	}
	promotedFromInternal := isInternal(found.Pkg())
	return !promotedFromInternal && !namesInternal(found.Type())
}

// subject returns the declaration that a change is about. apidiff gives it only in
// its message, which starts as one of these:
//
//	Name: ...
//	Name.Member: ...
//	(*Name).Member: ...
//	Embedded.Member, method set of *Name: ...
func subject(change apidiff.Change) (name, member string) {
	head, _, _ := strings.Cut(change.Message, ": ")
	head = strings.NewReplacer("(", "", ")", "", "*", "").Replace(head)
	if method, owner, ok := strings.Cut(head, ", method set of "); ok {
		return owner, method[strings.LastIndex(method, ".")+1:]
	}
	name, member, _ = strings.Cut(head, ".")
	return name, member
}

// namesInternal reports whether writing t out takes the name of an internal type.
// It does not look inside a named type.
func namesInternal(t types.Type) bool {
	switch t := t.(type) {
	case *types.Alias:
		return isInternal(t.Obj().Pkg()) || namesInternal(t.Rhs())
	case *types.Named:
		return isInternal(t.Obj().Pkg()) || slices.ContainsFunc(slices.Collect(t.TypeArgs().Types()), namesInternal)
	case *types.Map:
		return namesInternal(t.Key()) || namesInternal(t.Elem())
	case interface{ Elem() types.Type }: // a pointer, slice, array or channel
		return namesInternal(t.Elem())
	case *types.Signature:
		return anyNamesInternal(t.Params().Variables()) || anyNamesInternal(t.Results().Variables())
	case *types.Struct:
		return anyNamesInternal(t.Fields())
	case *types.Interface:
		return anyNamesInternal(t.Methods())
	}
	return false
}

func anyNamesInternal[T types.Object](objects iter.Seq[T]) bool {
	for object := range objects {
		if namesInternal(object.Type()) {
			return true
		}
	}
	return false
}

// isInternal takes nil, which is the package of error and the other predeclared names.
func isInternal(pkg *types.Package) bool {
	return pkg != nil && slices.Contains(strings.Split(pkg.Path(), "/"), "internal")
}
