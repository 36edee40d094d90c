package main

import (
	"bytes"
	"fmt"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

// suffix ends the name of a file of export data. The rest is its package's folder in the module.
const suffix = ".export"

// record writes the export data of each public package of a module.
func record(module, dir string) error {
	loaded, err := load(module, "./...")
	if err != nil {
		return err
	}
	for _, pkg := range loaded {
		if pkg.Name == "main" || isInternal(pkg.Types) {
			continue
		}
		var data bytes.Buffer
		// An empty file set keeps this machine's paths out of the data.
		if err := gcexportdata.Write(&data, token.NewFileSet(), pkg.Types); err != nil {
			return fmt.Errorf("export %s: %w", pkg.PkgPath, err)
		}
		file := filepath.Join(dir, strings.TrimPrefix(pkg.PkgPath, pkg.Module.Path)+suffix)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, data.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// recorded lists the folders of the packages that dir has export data for.
func recorded(dir string) ([]string, error) {
	var folders []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(file string, _ fs.DirEntry, err error) error {
		if folder, ok := strings.CutSuffix(file, suffix); ok {
			folders = append(folders, folder)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", dir, err)
	}
	if len(folders) == 0 {
		return nil, fmt.Errorf("%s has no export data", dir)
	}
	return folders, nil
}

func readExport(file, importPath string) (*types.Package, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	pkg, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), map[string]*types.Package{}, importPath)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", file, err)
	}
	return pkg, nil
}

// load returns the types of a module's packages that match pattern.
func load(module, pattern string) ([]*packages.Package, error) {
	config := &packages.Config{Dir: module, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}
	loaded, err := packages.Load(config, pattern)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", pattern, err)
	}
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			return nil, fmt.Errorf("load %s: %w", pattern, pkg.Errors[0])
		}
	}
	return loaded, nil
}
