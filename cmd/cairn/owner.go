package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"cairn/dump/obstacle"
	"cairn/storage"
)

// A tool that root runs makes files that only root can open, and the service seldom is root.
// So those files go to the user who owns the place that they were made in.

// owner is a file's user and group.
type owner struct{ uid, gid int }

func ownerOf(info fs.FileInfo) owner {
	stat := info.Sys().(*syscall.Stat_t)
	return owner{int(stat.Uid), int(stat.Gid)}
}

// keepingOwner is for a command that writes in its --dir.
func keepingOwner(command *cobra.Command) *cobra.Command {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		config, err := offlineSettings(command)
		if err != nil {
			return err
		}
		path := filepath.Join(config.Dir, storage.Folder)
		model := path
		if !storage.HasData(storage.Options{Dir: config.Dir}) { // What an unfinished run left says nothing of the service.
			model, _ = nearestFolder(config.Dir)
		}
		return handingOver(model, path, func() error {
			return handingOver(model, filepath.Join(config.Dir, obstacle.ListFile), func() error { return run(command, args) })
		})
	}
	return command
}

// nearestFolder is the deepest part of an absolute path that exists. Missing is the name that follows it, or "".
func nearestFolder(path string) (folder, missing string) {
	for folder = path; folder != filepath.Dir(folder); folder, missing = filepath.Dir(folder), filepath.Base(folder) {
		if _, err := os.Stat(folder); err == nil {
			break
		}
	}
	return folder, missing
}

// handingOver runs work. If root is running it, the owner of model then gets root's files at and
// under the absolute path, and the folders that were made above it. That is so after a failure too.
func handingOver(model, path string, work func() error) error {
	info, err := os.Stat(model)
	if os.Geteuid() != 0 || err != nil || ownerOf(info).uid == 0 {
		return work()
	}
	folder, made := nearestFolder(path)
	if found, err := os.Stat(folder); err == nil && !found.IsDir() { // A file that exists keeps its owner.
		return work()
	}
	root, err := os.OpenRoot(folder) // It keeps the walk inside, whatever links the service makes meanwhile.
	if err != nil {
		return err
	}
	if made == "" && !isTheServices(root, ownerOf(info)) {
		return errors.Join(work(), root.Close())
	}
	return errors.Join(work(), giveAway(root, filepath.Clean(made), ownerOf(info)), root.Close())
}

// isTheServices is false for another user's folder that was reached by a link, which the service could have aimed anywhere.
func isTheServices(root *os.Root, service owner) bool {
	opened, err := root.Stat(".")
	named, namedErr := os.Lstat(root.Name())
	return err == nil && namedErr == nil && (ownerOf(opened).uid == service.uid || os.SameFile(opened, named))
}

func giveAway(root *os.Root, top string, to owner) error {
	err := fs.WalkDir(root.FS(), top, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := root.Lstat(name)
		if err != nil || ownerOf(info).uid != 0 {
			return err
		}
		return root.Lchown(name, to.uid, to.gid)
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EROFS) { // Then nothing was written.
		return fmt.Errorf("%w; run chown -R %d:%d %s", err, to.uid, to.gid, filepath.Join(root.Name(), top))
	}
	return nil
}
