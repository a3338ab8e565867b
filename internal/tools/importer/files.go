package importer

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/momconfig"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
	"github.com/pbsgate/pbsgate/translate"
)

func (im *importer) readClientConfig(path, text string) {
	var kept []string
	for at, line := range settingsIn(path, text) {
		word, _ := firstWord(strings.Replace(line, "=", " = ", 1))
		key, value := strings.ToUpper(word), strings.Trim(line[len(word):], " \t=")
		switch reason, err := submit.CheckSetting(key, value); {
		case err != nil:
			im.note(at, translate.Refused, line, err.Error())
		case reason != "":
			im.note(at, translate.Ignored, key, reason)
		default:
			kept = append(kept, key+" "+value)
			im.noteHome(at, key+" "+value, "torque.cfg")
			if key == "SUBMITFILTER" {
				im.note(at, translate.Exact, key, "the filter itself is not copied; install it at "+value+" on each submit host")
			}
		}
	}
	im.addSettings("torque.cfg", kept)
}

func (im *importer) readMomConfig(path, text string) {
	var kept []string
	for at, line := range settingsIn(path, text) {
		key, value := firstWord(line)
		key = strings.ToLower(key)
		switch err := new(momconfig.Config).Set(key, value); {
		case key == "$usecp":
			im.takeUsecp(at, value)
		case errors.Is(err, momconfig.ErrNoEffect):
			im.note(at, translate.Ignored, key, adviceOnMomSetting(key))
		case err != nil:
			im.note(at, translate.Refused, line, err.Error())
		default:
			kept = append(kept, key+" "+value)
			im.noteHome(at, key+" "+value, "mom_priv/config")
			if key == "$node_check_script" {
				im.note(at, translate.Exact, key, "the script itself is not copied; install it at "+value+" on each node")
			}
		}
	}
	im.addSettings("mom_priv/config", kept)
}

const attrSharedPaths = "shared_paths"

// takeUsecp reads "HOSTS:FOLDER LOCAL", which said that the nodes have those hosts' folder at LOCAL.
func (im *importer) takeUsecp(at place, value string) {
	subject := "$usecp " + value
	source, local := firstWord(value)
	hosts, folder, _ := strings.Cut(source, ":")
	switch {
	case hosts == "" || !filepath.IsAbs(folder) || !filepath.IsAbs(local) || strings.ContainsAny(local, " \t"):
		im.note(at, translate.Refused, subject, "write $usecp HOST:/FOLDER /FOLDER")
	case filepath.Clean(folder) != filepath.Clean(local) || strings.ContainsAny(folder, "*,"):
		im.note(at, translate.Approximated, subject, "shared_paths takes only a plain folder with one name on all hosts; "+
			"output still gets to this one, through the server")
	default:
		im.add(at, api.Server, "", attrSharedPaths, filepath.Clean(folder))
		if hosts != "*" {
			im.note(at, translate.Approximated, subject,
				"it is in the server's shared_paths, which holds for every host; take it out if a submit host has its own")
		}
	}
}

// noteHome says where something belongs that the script cannot hold and that is not written out.
func (im *importer) noteHome(at place, subject, file string) {
	if !im.KeepsFiles {
		im.note(at, translate.Exact, subject,
			fmt.Sprintf("it belongs in $PBSGATE_HOME/%s, not in the script; --output writes that file", file))
	}
}

func (im *importer) addSettings(name string, lines []string) {
	if len(lines) > 0 {
		im.files = append(im.files, File{Name: name, Text: []byte(strings.Join(lines, "\n") + "\n")})
	}
}

func isRunHere(script string) bool { return slices.Contains(momconfig.Scripts, script) }

func (im *importer) copyScripts() error {
	for _, path := range im.Sources.paths[siteScript] {
		at, base := place{file: path}, strings.ToLower(filepath.Base(path))
		name := "mom_priv/" + base
		if slices.ContainsFunc(im.files, func(f File) bool { return f.Name == name }) {
			im.note(at, translate.Ignored, base,
				"another file of this name was taken; install this one on the nodes that it is for")
			continue
		}
		// A link may lead out of the copy, to a file that is not the old site's to give.
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
			im.note(at, translate.Ignored, base, "it is a link, and is not followed; install its target as "+name)
			continue
		}
		text, err := siteconfig.ReadFile(path)
		if err != nil {
			return err
		}
		im.noteHome(at, base, name)
		im.files = append(im.files, File{Name: name, Text: text, Executable: true})
	}
	return nil
}
