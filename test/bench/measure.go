//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// cost is what some commands took, one after the other.
type cost struct {
	cpu, wall float64 // seconds
	peak      float64 // MiB resident, in the largest process
}

// recipe is the commands that make one disk.
type recipe [][]string

func command(ctx context.Context, words []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Stderr = os.Stderr
	return cmd
}

func (r recipe) run(ctx context.Context) (cost, error) {
	var c cost
	for _, words := range r {
		cmd, start := command(ctx, words), time.Now()
		if out, err := cmd.Output(); err != nil {
			return c, fmt.Errorf("%q: %w\n%s", words, err, out)
		}
		c.wall += time.Since(start).Seconds()
		c.cpu += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
		if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
			c.peak = max(c.peak, float64(usage.Maxrss)/1024)
		}
	}
	return c, nil
}

func (b *bench) output() string   { return filepath.Join(b.scratch, "output") }
func (b *bench) unpacked() string { return filepath.Join(b.scratch, "unpacked") }

func (b *bench) convert(image string) recipe {
	return recipe{{b.worker, "convert", "--quiet", image, b.output()}}
}

// measure takes turns with the recipes, which each write b.output from image,
// and returns their costs. The first output of each must be the disk in the image answer.
func (b *bench) measure(ctx context.Context, image, answer string, recipes ...recipe) ([]cost, error) {
	samples := make([][]cost, len(recipes))
	for round := range b.runs {
		for i, r := range recipes {
			if _, err := (recipe{{"cksum", image}, {"sync"}}).run(ctx); err != nil { // into the page cache
				return nil, err
			}
			c, err := r.run(ctx)
			if err == nil && round == 0 {
				_, err = recipe{{"qemu-img", "compare", "-F", "raw", answer, b.output()}}.run(ctx)
			}
			if err = errors.Join(err, remove(b.output()), remove(b.unpacked())); err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], c)
		}
	}
	costs := make([]cost, len(recipes))
	for i := range costs {
		costs[i] = summarize(samples[i])
	}
	return costs, nil
}

// summarize takes the median times and the highest peak.
func summarize(samples []cost) cost {
	var cpu, wall, peak []float64
	for _, c := range samples {
		cpu, wall, peak = append(cpu, c.cpu), append(wall, c.wall), append(peak, c.peak)
	}
	slices.Sort(cpu)
	slices.Sort(wall)
	return cost{cpu: cpu[len(cpu)/2], wall: wall[len(wall)/2], peak: slices.Max(peak)}
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
