package config

import "time"

// Fleet says how workers share jobs over NATS.
type Fleet struct {
	AckWait     time.Duration `yaml:"ack_wait"`
	MaxAttempts int           `yaml:"max_attempts"`
}

func defaultFleet() Fleet { return Fleet{AckWait: time.Minute, MaxAttempts: 3} }

func (f Fleet) validate() error { return nil }
